// The functions of CUDA's maths library that C's lacks. They are worked out in double precision.
#pragma once

__CNUAS_NV double __nv_erfcx(double x) {
  if (x < 10) return __nv_exp(x * x) * __nv_erfc(x);
  // Laplace's continued fraction, where the product above would overflow or lose digits.
  double rest = x;
  for (int depth = 16; depth > 0; --depth) rest = x + depth / 2.0 / rest;
  return M_2_SQRTPI / 2 / rest;
}

// Newton's method on log erfc, which is concave, so it converges from anywhere.
__device__ inline double __cnuas_invert_erfc(double y) {
  if (!(y > 0)) return y == 0 ? __builtin_inf() : __builtin_nan("");
  const double wanted = __nv_log(y);
  double x = __nv_sqrt(-wanted);
  for (int step = 0; step < 6; ++step) {
    const double scaled = __nv_erfcx(x);
    x += (__nv_log(scaled) - x * x - wanted) * scaled / M_2_SQRTPI;
  }
  return x;
}

__CNUAS_NV double __nv_erfinv(double y) {
  if (!(__nv_fabs(y) < 0.5)) return __builtin_copysign(__cnuas_invert_erfc(1 - __nv_fabs(y)), y);
  double x = y;
  for (int step = 0; step < 5; ++step) x -= (__nv_erf(x) - y) * __nv_exp(x * x) / M_2_SQRTPI;
  return x;
}
__CNUAS_NV double __nv_erfcinv(double y) { return y < 0.5 ? __cnuas_invert_erfc(y) : __nv_erfinv(1 - y); }
__CNUAS_NV double __nv_normcdfinv(double p) { return -M_SQRT2 * __nv_erfcinv(2 * p); }

// The power series, whose terms are all positive.
__device__ inline double __cnuas_modified_bessel(int order, double x) {
  double sum = 0, term = order == 0 ? 1 : x / 2;
  for (int k = 1; sum + term != sum && __builtin_isfinite(sum); ++k) {
    sum += term;
    term *= x * x / 4 / k / (k + order);
  }
  return sum;
}
__CNUAS_NV double __nv_cyl_bessel_i0(double x) { return __cnuas_modified_bessel(0, x); }
__CNUAS_NV double __nv_cyl_bessel_i1(double x) { return __cnuas_modified_bessel(1, x); }

#define __CNUAS_FROM_DOUBLE(name) \
  __CNUAS_NV float __nv_##name##f(float x) { return __nv_##name(x); }
__CNUAS_FROM_DOUBLE(erfcx)
__CNUAS_FROM_DOUBLE(erfinv)
__CNUAS_FROM_DOUBLE(erfcinv)
__CNUAS_FROM_DOUBLE(normcdfinv)
__CNUAS_FROM_DOUBLE(cyl_bessel_i0)
__CNUAS_FROM_DOUBLE(cyl_bessel_i1)
