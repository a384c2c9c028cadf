// The encoding of the state in a checkpoint. A type lists its fields once, in `void archive(Archive&)`, which
// both saves and restores them. Whoever changes such a list must raise kStateRevision
// (scenario/checkpoint.h).
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace cnuas::predict {

class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string saved) : bytes_(std::move(saved)), restoring_(true) {}

  bool restoring() const { return restoring_; }
  const std::string& bytes() const { return bytes_; }

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }

  // For a container that can be copied to and from a list: a deque, a set or a map.
  template <typename Item, typename Container>
  void as_list(Container& container) {
    std::vector<Item> items(container.begin(), container.end());
    transfer(items);
    if (restoring_) container = Container(items.begin(), items.end());
  }

 private:
  template <typename Field>
  void transfer(Field& field) {
    if constexpr (std::is_integral_v<Field> || std::is_enum_v<Field>) {
      field = static_cast<Field>(word(static_cast<std::uint64_t>(field)));
    } else if constexpr (std::is_same_v<Field, BitRate>) {
      field = BitRate::bps(static_cast<std::int64_t>(word(field.bits_per_second())));
    } else if constexpr (std::is_same_v<Field, double>) {
      field = std::bit_cast<double>(word(std::bit_cast<std::uint64_t>(field)));
    } else {
      field.archive(*this);
    }
  }

  template <typename First, typename Second>
  void transfer(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <typename Item, typename Allocator>
  void transfer(std::vector<Item, Allocator>& items) {
    const std::uint64_t count = word(items.size());
    if (restoring_ && count > bytes_.size()) throw InputError("the checkpoint is damaged");
    items.resize(count);
    for (Item& item : items) transfer(item);
  }

  // LEB128: seven bits a byte, lowest first.
  std::uint64_t word(std::uint64_t value) {
    if (!restoring_) {
      std::uint64_t rest = value;
      for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
      bytes_ += static_cast<char>(rest);
      return value;
    }
    value = 0;
    for (int shift = 0; shift < 64 && read_ < bytes_.size(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes_[read_++]);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    throw InputError("the checkpoint is damaged");
  }

  std::string bytes_;
  std::size_t read_ = 0;
  bool restoring_ = false;
};

}  // namespace cnuas::predict
