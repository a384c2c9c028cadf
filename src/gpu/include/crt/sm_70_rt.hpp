// Clang's intrinsics header asks for a file of this name, for the warp matches of every type.
#pragma once

template <class T>
__CNUAS_DEVICE unsigned long long __cnuas_bits_of(T value) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
__CNUAS_DEVICE unsigned __match_any_sync(unsigned mask, T value) {
  return __match64_any_sync(mask, __cnuas_bits_of(value));
}

template <class T>
__CNUAS_DEVICE unsigned __match_all_sync(unsigned mask, T value, int* all) {
  return __match64_all_sync(mask, __cnuas_bits_of(value), all);
}
