// The names, types and places of a plain struct's members, as the compiler knows them.
//
// C++20 has no reflection, so this rests on three things that it does have. A struct has as many members as
// it takes initialisers. A structured binding gives the address of each. And a function that has an address
// as a template argument spells the member's name out in __PRETTY_FUNCTION__.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <utility>

namespace cnuas::members {

// Only its members' addresses are used.
template <typename Struct>
inline const Struct kSample{};

// Never called.
struct Anything {
  template <typename Type>
  operator Type() const {
    std::abort();
  }
};

template <typename Struct, typename... Given>
consteval std::size_t count() {
  if constexpr (requires { Struct{Given{}..., Anything{}}; }) {
    return count<Struct, Given..., Anything>();
  } else {
    return sizeof...(Given);
  }
}

template <std::size_t kIndex, typename Type>
struct Member {
  const Type* address;
};

template <typename... Each>
struct List : Each... {};

template <std::size_t... kIndex, typename... Type>
consteval auto list(std::index_sequence<kIndex...>, const Type&... member) {
  return List<Member<kIndex, Type>...>{{&member}...};
}

template <typename Struct>
consteval auto list() {
  constexpr std::size_t kCount = count<Struct>();
  static_assert(kCount >= 1 && kCount <= 16, "a record has 1 to 16 members; group some in an Inline<>");
#define CNUAS_IF_IT_HAS(number, ...)                              \
  if constexpr (kCount == (number)) {                             \
    const auto& [__VA_ARGS__] = kSample<Struct>;                  \
    return list(std::make_index_sequence<kCount>(), __VA_ARGS__); \
  }
  CNUAS_IF_IT_HAS(1, a)
  CNUAS_IF_IT_HAS(2, a, b)
  CNUAS_IF_IT_HAS(3, a, b, c)
  CNUAS_IF_IT_HAS(4, a, b, c, d)
  CNUAS_IF_IT_HAS(5, a, b, c, d, e)
  CNUAS_IF_IT_HAS(6, a, b, c, d, e, f)
  CNUAS_IF_IT_HAS(7, a, b, c, d, e, f, g)
  CNUAS_IF_IT_HAS(8, a, b, c, d, e, f, g, h)
  CNUAS_IF_IT_HAS(9, a, b, c, d, e, f, g, h, i)
  CNUAS_IF_IT_HAS(10, a, b, c, d, e, f, g, h, i, j)
  CNUAS_IF_IT_HAS(11, a, b, c, d, e, f, g, h, i, j, k)
  CNUAS_IF_IT_HAS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  CNUAS_IF_IT_HAS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  CNUAS_IF_IT_HAS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  CNUAS_IF_IT_HAS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  CNUAS_IF_IT_HAS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef CNUAS_IF_IT_HAS
}

// A List with a Member for each.
template <typename Struct>
inline constexpr auto kOf = list<Struct>();

// With GCC and with clang, the last identifier in these texts is the name of the member or of the type.
template <auto kMember>
consteval const char* text_that_names() {
  return __PRETTY_FUNCTION__;
}
template <typename Type>
consteval const char* text_that_names() {
  return __PRETTY_FUNCTION__;
}

}  // namespace cnuas::members
