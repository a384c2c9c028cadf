// What a fuzz program defines, and the reader that turns the fuzzer's bytes into choices. See
// docs/fuzzing.md.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/scheduler.h"

namespace cnuas::fuzz {

using Buffer = std::vector<std::uint8_t>;

// Past the end every byte reads as zero, and zero always chooses what is sound.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  // The condition of a loop over steps. Short runs keep the fuzzer quick, and its findings readable.
  bool has_step() { return !rest_.empty() && steps_left_-- > 0; }

  std::uint8_t byte();
  bool one_in(std::uint32_t chances) { return below(chances) == chances - 1; }
  std::uint32_t below(std::size_t bound);
  Bytes bytes(std::size_t count);  // fewer at the end
  std::string_view rest_as_text();

  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }
  template <typename Container>
  auto& pick_from(Container& values) {
    return values[below(values.size())];
  }

  // Small, or beside a power of two, or anything.
  std::uint64_t odd_number();
  // Makes up to three changes, and often none.
  void spoil(MutableBytes bytes);
  // The same, and now and then changes the length.
  void spoil_with_length(Buffer& bytes);

 private:
  void change_once(MutableBytes bytes);

  Bytes rest_;
  int steps_left_ = 48;
};

struct Target {
  void (*run)(Input&) = nullptr;
  std::vector<std::string> seeds;  // random bytes are added, since they make sense as steps
  // Only for text, which follows one selector byte. Its words are then swapped for these and the seeds' own.
  std::vector<std::string> words;
};

Target target();

template <typename... Plain>
Buffer buffer_of(const Plain&... parts) {
  Buffer joined;
  for (const Bytes part : {bytes_of(parts)...}) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

// Like run_for(), but it gives up on models that may rightly stay busy, such as a sender that retries for
// ever.
void run_briefly(Scheduler& scheduler, Duration span, int most_timers = 200);
// By anything from a moment to longer than most timeouts.
void let_time_pass(Scheduler& scheduler, Input& input);

// Any other exception is a finding, and so is a refusal without words.
template <typename Refusal, typename Work>
bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (const Refusal& refusal) {
    CNUAS_CHECK(*refusal.what() != '\0');
    return false;
  }
}

}  // namespace cnuas::fuzz
