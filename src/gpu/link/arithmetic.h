// The arithmetic of collectives, for the switch and for ranks. Buffers need no alignment.
#pragma once

#include <array>

#include "gpu/link/frame.h"

namespace cnuas::gpu::link {

// 0 if there is no such type.
std::size_t size_of(Element element);
inline bool is_integer(Element element) { return element < Element::kHalf; }
// As an element, which is a float.
std::array<std::uint8_t, 8> reciprocal(Element element, std::uint32_t number);

// to = left (op) right, element by element. `to` may be either of them. Integers wrap.
void combine(Element element, Reduction reduction, std::uint8_t* to, const std::uint8_t* left,
             const std::uint8_t* right, std::size_t bytes);

// to = from * factor, where the factor is one element.
void scale(Element element, std::uint8_t* to, Bytes from, const std::uint8_t* factor);
// For integers, which round towards zero.
void divide(Element element, MutableBytes values, std::uint32_t divisor);

}  // namespace cnuas::gpu::link
