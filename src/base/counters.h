// A device's counters. Each kind of device has an enumeration and one table of names and meanings, from which
// its reports, their schemas and its metrics are all made.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cnuas {

template <typename Counter>
struct CounterRow {
  Counter counter;
  std::string_view name;     // "drop_bad_icrc"
  std::string_view meaning;  // in words

  // Whether it is a reason for dropping a frame.
  constexpr bool is_drop() const { return name.starts_with("drop_"); }
};

// Specialised with counter_table() beside each enumeration, whose last enumerator is kCount.
template <typename Counter>
inline constexpr std::nullptr_t kCounterTable{};

template <typename Counter, std::size_t kRows>
consteval auto counter_table(const CounterRow<Counter> (&rows)[kRows]) {
  static_assert(kRows == static_cast<std::size_t>(Counter::kCount), "each counter needs one row");
  for (std::size_t index = 0; index < kRows; ++index) {
    if (static_cast<std::size_t>(rows[index].counter) != index) throw "rows go in the enumeration's order";
  }
  return std::to_array(rows);
}

template <typename Counter>
constexpr std::string_view name_of_counter(Counter counter) {
  return kCounterTable<Counter>[static_cast<std::size_t>(counter)].name;
}

template <typename Counter>
class Counters {
 public:
  static constexpr std::size_t kCount = static_cast<std::size_t>(Counter::kCount);

  std::uint64_t operator[](Counter counter) const { return values_[static_cast<std::size_t>(counter)]; }
  void add(Counter counter, std::uint64_t amount = 1) {
    values_[static_cast<std::size_t>(counter)] += amount;
  }

  const std::array<std::uint64_t, kCount>& values() const { return values_; }

  // For all reasons together.
  std::uint64_t drops() const {
    static constexpr auto kIsDrop = [] {
      std::array<bool, kCount> is_drop{};
      for (std::size_t index = 0; index < kCount; ++index)
        is_drop[index] = kCounterTable<Counter>[index].is_drop();
      return is_drop;
    }();
    std::uint64_t sum = 0;
#pragma GCC unroll 64
    for (std::size_t index = 0; index < kCount; ++index) sum += kIsDrop[index] ? values_[index] : 0;
    return sum;
  }

 private:
  std::array<std::uint64_t, kCount> values_{};
};

}  // namespace cnuas
