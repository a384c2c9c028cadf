// Every function of C's maths library, under each of its names, on the device and on the host.
#include <complex>
#include <cstring>
#include <vector>

#include "expect.h"

// clang-format off
#define OF_ONE(X)                                                                                              \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) X(exp)     \
  X(exp2) X(expm1) X(fabs) X(floor) X(ilogb) X(lgamma) X(llrint) X(llround) X(log) X(log10) X(log1p) X(log2)  \
  X(logb) X(lrint) X(lround) X(nearbyint) X(rint) X(round) X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define OF_TWO(X) X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)

struct Result {
  double value;
  char call[32];
};

__host__ __device__ __noinline__ void note(Result*& next, double value, const char* call) {
  next->value = value;
  for (int at = 0; (next->call[at] = call[at]) != '\0'; ++at) continue;
  ++next;
}

#define NOTE(...) note(next, __VA_ARGS__, #__VA_ARGS__);
#define ONE(name) NOTE(name(x)) NOTE(name(f)) NOTE(name##f(f)) NOTE(std::name(f)) NOTE(std::name(n))
#define TWO(name) NOTE(name(x, 1.5)) NOTE(name(f, 1.5F)) NOTE(name##f(f, 1.5F)) NOTE(std::name(f, n))

__host__ __device__ int call_all(double x, Result* first) {
  Result* next = first;
  const float f = x;
  float whole = 0;
  int n = 2 + (x > 1);
  OF_ONE(ONE) OF_TWO(TWO)
  NOTE(fma(f, f, f)) NOTE(fma(x, x, x)) NOTE(ldexp(f, n)) NOTE(scalbn(f, n)) NOTE(scalbln(f, 2L)) NOTE(nanf("")) NOTE(nan(""))
  NOTE(modf(f, &whole)) NOTE(whole) NOTE(frexp(f, &n)) NOTE(n) NOTE(remquo(f, 0.5F, &n)) NOTE(n) NOTE(rsqrt(f))
#if defined(__clang__)  // nvcc has std::complex only on the host
  const std::complex<float> z(f, 2);
  NOTE(std::abs(z)) NOTE((z * z / (z + 1.0F)).imag())
#endif
  return next - first;
}
// clang-format on

__global__ void on_device(double x, Result* results) { call_all(x, results); }

int main() {
  Result *got = nullptr, wanted[300];
  OK(cudaMallocManaged(&got, sizeof wanted));
  for (const double x : {0.3, 2.5, -1.75}) {
    on_device<<<1, 1>>>(x, got);
    OK(cudaDeviceSynchronize());
    for (int index = call_all(x, wanted); index-- > 0;) {
      const double a = got[index].value, b = wanted[index].value;
      const bool is_double = strstr(wanted[index].call, "(x") != nullptr;
      expect(a == b || (a != a && b != b) || fabs(a - b) < (is_double ? 1e-14 : 1e-6) * fabs(b),
             wanted[index].call, __LINE__);
    }
  }
  return verdict();
}
