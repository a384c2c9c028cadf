#pragma once

#include <math.h>

#include "vector_types.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define __CNUAS_COMPLEX(Complex, T, f)                                                                      \
  typedef T##2 Complex;                                                                                     \
  __CNUAS_ANYWHERE Complex make_##Complex(T real, T imaginary) { return make_##T##2(real, imaginary); }     \
  __CNUAS_ANYWHERE T cuCreal##f(Complex a) { return a.x; }                                                  \
  __CNUAS_ANYWHERE T cuCimag##f(Complex a) { return a.y; }                                                  \
  __CNUAS_ANYWHERE T cuCabs##f(Complex a) { return hypot##f(a.x, a.y); }                                    \
  __CNUAS_ANYWHERE Complex cuConj##f(Complex a) { return make_##Complex(a.x, -a.y); }                       \
  __CNUAS_ANYWHERE Complex cuCadd##f(Complex a, Complex b) { return make_##Complex(a.x + b.x, a.y + b.y); } \
  __CNUAS_ANYWHERE Complex cuCsub##f(Complex a, Complex b) { return make_##Complex(a.x - b.x, a.y - b.y); } \
  __CNUAS_ANYWHERE Complex cuCmul##f(Complex a, Complex b) {                                                \
    return make_##Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                                    \
  }                                                                                                         \
  __CNUAS_ANYWHERE Complex cuCdiv##f(Complex a, Complex b) {                                                \
    const T size = cuCabs##f(b);                                                                            \
    return cuCmul##f(make_##Complex(a.x / size, a.y / size), make_##Complex(b.x / size, -b.y / size));      \
  }                                                                                                         \
  __CNUAS_ANYWHERE Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); }
__CNUAS_COMPLEX(cuFloatComplex, float, f)
__CNUAS_COMPLEX(cuDoubleComplex, double, )
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

typedef cuFloatComplex cuComplex;
__CNUAS_ANYWHERE cuComplex make_cuComplex(float real, float imaginary) {
  return make_float2(real, imaginary);
}
