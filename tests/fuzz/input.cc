#include <utility>

#include "target.h"

namespace cnuas::fuzz {

Bytes Input::bytes(std::size_t count) {
  const Bytes taken = rest_.first(std::min(count, rest_.size()));
  rest_ = rest_.subspan(taken.size());
  return taken;
}

std::uint8_t Input::byte() { return rest_.empty() ? 0 : bytes(1).front(); }

std::uint32_t Input::below(std::size_t bound) {
  std::uint64_t value = 0;
  for (int shift = 0; (bound - 1) >> shift != 0; shift += 8) value |= std::uint64_t{byte()} << shift;
  return static_cast<std::uint32_t>(value % bound);
}

std::string_view Input::rest_as_text() {
  const Bytes rest = std::exchange(rest_, {});
  return {reinterpret_cast<const char*>(rest.data()), rest.size()};
}

std::uint64_t Input::odd_number() {
  const std::uint32_t kind = below(4);
  if (kind == 0) return below(16);
  if (kind == 1) return std::uint64_t{0} - below(32);
  if (kind == 2) {
    const std::uint8_t choice = byte();
    return (std::uint64_t{1} << choice % 64) + choice / 64 - 2;
  }
  std::uint64_t any = 0;
  std::ranges::copy(bytes(sizeof any), mutable_bytes_of(any).begin());
  return any;
}

void Input::change_once(MutableBytes bytes) {
  const std::size_t at = below(bytes.size());
  const std::uint8_t how = byte();
  const unsigned detail = how / 8;
  switch (how % 8) {
    case 0:
    case 1: bytes[at] = byte(); return;
    case 2: bytes[at] ^= static_cast<std::uint8_t>(1 << detail % 8); return;
    case 3: bytes[at] += static_cast<std::uint8_t>(detail - 16); return;
    default: break;
  }
  // A whole field, in either byte order.
  const std::size_t width = std::size_t{1} << detail % 4;
  const std::size_t start = at / width * width;
  const std::uint64_t value = odd_number();
  if (start + width > bytes.size()) return;
  const MutableBytes field = bytes.subspan(start, width);
  std::ranges::copy(bytes_of(value).first(width), field.begin());
  if (how % 2 != 0) std::ranges::reverse(field);
}

void Input::spoil(MutableBytes bytes) {
  for (int changes = pick({0, 0, 0, 1, 1, 1, 2, 3}); changes > 0 && !bytes.empty(); --changes)
    change_once(bytes);
}

void Input::spoil_with_length(Buffer& bytes) {
  spoil(bytes);
  if (one_in(16)) bytes.resize(below(bytes.size() + 32));
}

void run_briefly(Scheduler& scheduler, Duration span, int most_timers) {
  scheduler.run_until([&] { return most_timers-- == 0; }, span);
}

void let_time_pass(Scheduler& scheduler, Input& input) {
  using namespace std::chrono_literals;
  run_briefly(scheduler, input.pick<Duration>({1ms, 1ms, 0ns, 10us, 100ms, 5s}),
              input.pick({200, 200, 1, 3}));
}

}  // namespace cnuas::fuzz
