#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define __CNUAS_COMBINER(name, expression)                             \
  template <class T>                                                   \
  struct name {                                                        \
    __CNUAS_DEVICE T operator()(T a, T b) const { return expression; } \
  };
__CNUAS_COMBINER(plus, a + b)
__CNUAS_COMBINER(less, b < a ? b : a)
__CNUAS_COMBINER(greater, a < b ? b : a)
__CNUAS_COMBINER(bit_and, a& b)
__CNUAS_COMBINER(bit_or, a | b)
__CNUAS_COMBINER(bit_xor, a ^ b)

template <unsigned Size, class Parent, class T, class Combine>
__CNUAS_DEVICE T reduce(const thread_block_tile<Size, Parent>& tile, T value, Combine combine) {
  for (unsigned distance = Size / 2; distance > 0; distance /= 2) {
    T other;
    unsigned words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (unsigned& word : words) word = tile.shfl_xor(word, distance);
    __builtin_memcpy(&other, words, sizeof other);
    value = combine(value, other);
  }
  return value;
}

}  // namespace cooperative_groups
