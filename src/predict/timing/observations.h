// Measured times, from CSV or from what perftest prints.
#pragma once

#include "predict/timing/profile.h"

namespace cnuas::predict::timing {

inline constexpr std::size_t kMaxObservationBytes = 64 << 20;

// The components that stand for what perftest measures.
inline constexpr char kRdmaLatency[] = "rdma_latency";
inline constexpr char kRdmaStream[] = "rdma_stream";

// One message of that size, cut into packets.
Demand message_demand(std::int64_t bytes, std::int64_t mtu);

struct Observation {
  std::string place;  // "write_lat.txt:23"
  const Component* component = nullptr;
  Demand demand{};
  double measured = 0;      // in picoseconds
  bool round_trip = false;  // the time includes an empty message the other way

  double analytic() const;
  double predicted() const;
};

struct ObservationFile {
  std::string file;  // only for messages
  const Profile& profile;
  const Component* component = nullptr;  // for rows that name none
  std::vector<std::string> notes;        // on what was passed over

  // Tells the two formats apart by perftest's heading.
  std::vector<Observation> parse(std::string_view text);

 private:
  std::vector<Observation> parse_table(std::string_view text);
  std::vector<Observation> parse_perftest(std::string_view text) const;
};

}  // namespace cnuas::predict::timing
