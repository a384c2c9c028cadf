#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace cnuas::pci {

// A private copy of the struct that the bytes begin with. Where they are too few, the rest is zero.
template <typename Plain>
Plain read_as(Bytes bytes) {
  Plain plain{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof plain), mutable_bytes_of(plain).begin());
  return plain;
}

}  // namespace cnuas::pci
