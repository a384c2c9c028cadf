// AICB's training traces.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

inline constexpr std::size_t kMaxTraceBytes = 64 << 20;
inline constexpr std::int64_t kMaxRecords = 200'000;
inline constexpr std::int64_t kMaxCollectiveBytes = std::int64_t{1} << 40;
inline constexpr Nanos kMaxComputeTime = 1000 * kSecond;

// Things that change a result or were left out, which the user should hear of once.
using Notes = std::vector<std::string>;

enum class Pattern : std::uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kBroadcast,
  kSendRecv
};
// What a rank spends time on. The middle five are also the kinds of group.
enum class Activity : std::uint8_t { kCompute, kTp, kEp, kPp, kDp, kDpEp, kCommunication, kWaiting };
inline constexpr std::size_t kActivities = 8;
enum Phase : std::uint8_t { kForward, kInputGradient, kWeightGradient };

std::string_view name_of(Pattern pattern);    // "ALLREDUCE"
std::string_view name_of(Activity activity);  // "TP"
std::string_view name_of(Phase phase);        // "forward"

struct Trace {
  enum class Policy { kForwardInBackward, kTransformer, kMicro };

  struct Column {
    Nanos compute = 0;
    std::optional<Pattern> collective;
    Activity group = Activity::kTp;
    std::int64_t bytes = 0;

    bool operator==(const Column&) const = default;
  };
  struct Record {
    std::string name;
    std::array<Column, 3> columns;  // by Phase
    Nanos process_time = 0;
    int line = 0;
  };

  std::string file;
  Policy policy = Policy::kForwardInBackward;
  std::uint32_t tp = 1;
  std::uint32_t ep = 1;
  std::uint32_t pp = 1;
  std::uint32_t vpp = 1;
  std::uint32_t interleave = 1;  // chunks of the model on each stage; a key of our own, which SimAI skips
  std::uint32_t ga = 1;
  std::uint32_t all_gpus = 0;  // 0 if the header does not say
  std::int64_t pp_bytes = 0;
  std::vector<Record> records;

  std::string place_of(const Record& record) const;  // "trace.txt:12"
};

// What SimAI passes over becomes a note, or is refused if `strict`. Times and sizes come back rounded to
// 32-bit floats, as SimAI loads them, unless `exact`.
Trace parse_trace(std::string_view text, const std::string& file, bool strict, Notes& notes,
                  bool exact = false);
std::string render_trace(const Trace& trace);

}  // namespace cnuas::predict
