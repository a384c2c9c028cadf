// printf, assert, malloc and free, as a kernel calls them.
#include <fmt/core.h>

#include <bit>
#include <cstdio>

#include "gpu/engine/handlers.h"
#include "gpu/engine/lanewise.h"
#include "gpu/engine/warp.h"

namespace cnuas::gpu::handlers {
namespace {

constexpr std::size_t kLongestString = 1 << 20;

// One lane's view of memory, with the same checks as its loads.
struct Reader {
  const Op* op;
  Lanes& lanes;
  unsigned lane;

  u64 input(unsigned index) const { return at<u64>(lanes, op->inputs[index])[lane]; }
  u64 number(u64 address, unsigned bytes) const { return load_one(op, lanes, lane, address, bytes); }

  std::string text(u64 address, std::size_t most = kLongestString) const {
    if (address == 0) return "(null)";
    std::string result;
    for (u64 byte = 0; result.size() < most && (byte = number(address++, 1)) != 0;)
      result += static_cast<char>(byte);
    return result;
  }
};

// The kernel's format is never given to the C library: each conversion is rebuilt from its checked parts.
class Formatter {
 public:
  // Nothing is cut short unless the output fills `room`.
  Formatter(const Reader& reader, std::size_t room)
      : reader_(reader), room_(room), format_(reader.text(reader.input(0), room)), next_(reader.input(1)) {}

  u32 argument_count() const { return argument_count_; }

  std::string run() {
    while (at_ < format_.size() && output_.size() < room_) {
      format_[at_] == '%' ? convert() : output_.push_back(format_[at_++]);
    }
    return std::move(output_);
  }

 private:
  u64 argument(unsigned bytes) {
    ++argument_count_;
    next_ = round_up(next_, bytes) + bytes;
    return reader_.number(next_ - bytes, bytes);
  }

  std::string take_any_of(std::string_view characters) {
    const std::size_t start =
        std::exchange(at_, std::min(format_.find_first_not_of(characters, at_), format_.size()));
    return format_.substr(start, at_ - start);
  }

  int take_size() {
    const auto widest = static_cast<int>(room_);
    if (!take_any_of("*").empty()) return std::clamp(static_cast<s32>(argument(4)), -widest, widest);
    s64 size = 0;
    for (const char digit : take_any_of("0123456789")) size = std::min<s64>(size * 10 + digit - '0', widest);
    return static_cast<int>(size);
  }

  template <typename T>
  void append(const std::string& conversion, int width, int precision, T value) {
    const std::size_t start = output_.size();
    const int length = std::max(std::snprintf(nullptr, 0, conversion.c_str(), width, precision, value), 0);
    output_.resize(start + length);
    std::snprintf(&output_[start], length + 1, conversion.c_str(), width, precision, value);
  }

  void convert() {
    const std::size_t start = at_++;
    const std::string prefix = "%" + take_any_of("-+ #0") + "*.*";
    const int width = take_size();
    const bool has_star_precision = format_.compare(at_, 2, ".*") == 0;
    const int precision = take_any_of(".").empty() ? -1 : take_size();
    const std::string length = take_any_of("hljztL");
    const char letter = at_ < format_.size() ? format_[at_++] : '\0';
    const auto is_any_of = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (has_star_precision || !(length.empty() || length == "h" || length == "l" || length == "ll")) {
      // CUDA lacks these, and prints the first as it stands and nonsense for the rest.
      argument(is_any_of("diouxXc") && (length.empty() || length[0] == 'h') ? 4 : 8);
      output_ += format_.substr(start, at_ - start);
    } else if (is_any_of("diouxX") && length.starts_with('l')) {
      append(prefix + "ll" + letter, width, precision, static_cast<long long>(argument(8)));
    } else if (is_any_of("diouxXc")) {
      const char* size = letter != 'c' && length == "h" ? "h" : "";
      append(prefix + size + letter, width, precision, static_cast<int>(argument(4)));
    } else if (is_any_of("aAeEfFgG")) {
      append(prefix + letter, width, precision, std::bit_cast<double>(argument(8)));
    } else if (letter == 'p') {
      append(prefix + letter, width, precision, reinterpret_cast<void*>(argument(8)));
    } else if (letter == 's') {
      append(prefix + letter, width, precision,
             reader_.text(argument(8), precision < 0 ? room_ : precision).c_str());
    } else {
      output_ += letter == '%' ? "%" : format_.substr(start, at_ - start);
    }
  }

  const Reader& reader_;
  std::size_t room_;
  std::string format_;
  u64 next_;
  std::size_t at_ = 0;
  u32 argument_count_ = 0;
  std::string output_;
};

}  // namespace

const Op* print(const Op* op, Lanes& lanes, LaneMask active) {
  Grid& grid = warp_of(lanes).processor->grid();
  const std::size_t room = std::min(grid.launch.printed_bytes, kMaxPrintedBytes) + 1;
  std::string text;
  for_each_lane(active, [&](unsigned lane) {
    const Reader reader{op, lanes, lane};
    if (reader.input(0) == 0) {
      at<s32>(lanes, op->result)[lane] = -1;
      return;
    }
    Formatter formatter(reader, room);
    text.append(formatter.run(), 0, room - text.size());
    at<u32>(lanes, op->result)[lane] = formatter.argument_count();
  });
  {
    const std::lock_guard lock(grid.mutex);
    grid.printed.append(text, 0, room - std::min(grid.printed.size(), room));
  }
  return run_next(op, lanes, active);
}

const Op* fail_assertion(const Op* op, Lanes& lanes, LaneMask active) {
  const Reader reader{op, lanes, static_cast<unsigned>(std::countr_zero(active))};
  warp_of(lanes).fault(
      Status::kAssert, op, reader.lane, "assertion failed",
      fmt::format("{}:{}: {}: Assertion `{}` failed.", reader.text(reader.input(1)), reader.input(2),
                  reader.text(reader.input(3)), reader.text(reader.input(0))));
}

const Op* heap_allocate(const Op* op, Lanes& lanes, LaneMask active) {
  KernelHeap& heap = warp_of(lanes).processor->launch().heap;
  for_each_lane(active, [&](unsigned lane) {
    at<u64>(lanes, op->result)[lane] = heap.heap_allocate(Reader{op, lanes, lane}.input(0));
  });
  return run_next(op, lanes, active);
}

const Op* heap_free(const Op* op, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  for_each_lane(active, [&](unsigned lane) {
    const u64 address = Reader{op, lanes, lane}.input(0);
    if (address != 0 && !warp.processor->launch().heap.heap_free(address)) {
      warp.fault(Status::kIllegalAddress, op, lane, fmt::format("invalid free of {:#x}", address),
                 "malloc did not give that address, or it has been freed already");
    }
  });
  return run_next(op, lanes, active);
}

}  // namespace cnuas::gpu::handlers
