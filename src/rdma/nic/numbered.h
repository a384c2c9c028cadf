#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma {

// The objects of one kind, by number. Numbers go round their range before one is used again, so that a
// stale number names nothing rather than somebody else's object.
template <typename Object>
class Numbered {
 public:
  // `kind` is for messages. `limit` must be less than the size of the range [first, last].
  Numbered(std::string_view kind, std::uint32_t limit, std::uint32_t first = 1,
           std::uint32_t last = 0xFF'FFFE)
      : kind_(kind), limit_(limit), first_(first), last_(last), next_(first) {}

  // `make` is given the new number and returns a unique_ptr.
  template <typename Make>
  std::uint32_t add_made(Make make) {
    if (objects_.size() >= limit_) throw VerbError(ENOMEM, "the limit of {} {}s is reached", limit_, kind_);
    while (objects_.contains(next_)) advance();
    const std::uint32_t number = next_;
    objects_.emplace(number, make(number));
    advance();
    return number;
  }

  // For a number outside the range, which has a meaning of its own.
  void put(std::uint32_t number, std::unique_ptr<Object> object) {
    if (!objects_.emplace(number, std::move(object)).second)
      throw VerbError(EBUSY, "{} {} exists already", kind_, number);
  }

  std::uint32_t adopt(std::unique_ptr<Object> object) {
    return add_made([&](std::uint32_t) { return std::move(object); });
  }

  std::uint32_t add(Object object) { return adopt(std::make_unique<Object>(std::move(object))); }

  Object* find(std::uint32_t number) const {
    const auto found = objects_.find(number);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  Object& at(std::uint32_t number) const {
    Object* object = find(number);
    if (object == nullptr) throw VerbError(EINVAL, "there is no {} {:#x}", kind_, number);
    return *object;
  }

  void erase(std::uint32_t number) { objects_.erase(number); }

  std::size_t size() const { return objects_.size(); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  void advance() { next_ = next_ == last_ ? first_ : next_ + 1; }

  std::string_view kind_;
  std::uint32_t limit_;
  std::uint32_t first_;
  std::uint32_t last_;
  std::uint32_t next_;
  std::unordered_map<std::uint32_t, std::unique_ptr<Object>> objects_;
};

}  // namespace cnuas::rdma
