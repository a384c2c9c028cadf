// cuRAND. Statuses are shown as numbers: 101 is not initialised, 103 type error and 105 length not a
// multiple.
#include <curand.h>
#include <curand_kernel.h>

#include "probe.h"

constexpr int kXorwow = CURAND_RNG_PSEUDO_XORWOW, kPhilox = CURAND_RNG_PSEUDO_PHILOX4_32_10;
using Wide = unsigned long long;

static curandGenerator_t new_generator(int type, Wide seed = 1234, Wide offset = 0) {
  curandGenerator_t generator = nullptr;
  curandCreateGenerator(&generator, curandRngType_t(type));
  curandSetGeneratorOffset(generator, offset);
  curandSetPseudoRandomGeneratorSeed(generator, seed);
  return generator;
}

template <class T>
static T* room() {
  static T* const memory = on_device(std::vector<T>(1 << 19));
  return memory;
}

// Normal numbers pass through logarithms and sines, whose last bits differ between machines.
template <class T>
static std::string roughly(const std::vector<T>& values) {
  std::string text;
  char number[32];
  for (const T value : values) text += (snprintf(number, sizeof number, " %.4f", double(value)), number);
  return text.substr(1);
}

CASE(generators) {
  curandGenerator_t generator = nullptr;
  EACH(int, type, 100, 101, 102, 121, 141, 142, 161, 999)
    SHOW(curandCreateGenerator(&generator, curandRngType_t(type)));
  EACH(int, type, 100, 121, 141, 142, 161) {
    generator = new_generator(type);
    SHOW(curandSetGeneratorOffset(generator, 5));
    SHOW(curandGenerateNormal(generator, room<float>(), 3, 0, 1));
    SHOW(curandGenerateNormalDouble(generator, room<double>(), 3, 0, 1));
    SHOW(curandGenerateUniform(generator, room<float>(), 3));
    SHOW(curandGenerate(generator, room<unsigned>(), 0));
    SHOW(curandDestroyGenerator(generator));
  }
  SHOW(curandSetPseudoRandomGeneratorSeed(nullptr, 1));
  SHOW(curandSetGeneratorOffset(nullptr, 1));
  SHOW(curandSetStream(nullptr, nullptr));
  SHOW(curandGenerate(nullptr, room<unsigned>(), 1));
  SHOW(curandDestroyGenerator(nullptr));
}

CASE(streams_and_host_memory) {
  const cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  curandGenerator_t generator = new_generator(kPhilox);
  unsigned on_host[4];
  SHOW(curandSetStream(generator, stream));
  SHOW(curandGenerate(generator, room<unsigned>(), 4));
  PASSES(stream, curandGenerate(generator, room<unsigned>(), 4));
  EACH(int, type, kXorwow, kPhilox) {
    SHOW(curandCreateGeneratorHost(&generator, curandRngType_t(type)));
    GET(std::vector<unsigned>(on_host, on_host + 4), curandGenerate(generator, on_host, 4));
  }
  SHOW(curandGenerate(new_generator(kPhilox), nullptr, 4));
  SHOW(words(cudaDeviceSynchronize()));
  SHOW(curandGenerate(new_generator(kPhilox), room<unsigned>(), 4));
}

CASE(sequences_and_offsets) {
  unsigned* bits = room<unsigned>();
  float* floats = room<float>();
  double* doubles = room<double>();
  EACH(int, type, kXorwow, kPhilox) {
    EACH(Wide, offset, 0, 1, 2, 5, 4096, 8192, 262144, 1ULL << 40) {
      GET(fetch(bits, 6), curandGenerate(new_generator(type, 1234, offset), bits, 6));
      GET(fetch(floats, 4), curandGenerateUniform(new_generator(type, 1234, offset), floats, 4));
      GET(fetch(doubles, 4), curandGenerateUniformDouble(new_generator(type, 1234, offset), doubles, 4));
      GET(roughly(fetch(floats, 6)),
          curandGenerateNormal(new_generator(type, 1234, offset), floats, 6, 0, 1));
      GET(roughly(fetch(doubles, 4)),
          curandGenerateNormalDouble(new_generator(type, 1234, offset), doubles, 4, 0, 1));
    }
    EACH(int, at, 4096, 8192, 65536, 131072, 262144) {
      GET(fetch(bits + at, 2), curandGenerate(new_generator(type), bits, at + 2));
      GET(fetch(doubles + at, 2), curandGenerateUniformDouble(new_generator(type), doubles, at + 2));
      GET(roughly(fetch(floats + at, 2)), curandGenerateNormal(new_generator(type), floats, at + 2, 0, 1));
      GET(roughly(fetch(doubles + at, 2)),
          curandGenerateNormalDouble(new_generator(type), doubles, at + 2, 0, 1));
    }
    const curandGenerator_t generator = new_generator(type, 1234, 1);
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
    GET(roughly(fetch(floats, 2)), curandGenerateNormal(generator, floats, 2, 10, 2));
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
    GET(fetch(doubles, 3), curandGenerateUniformDouble(generator, doubles, 3));
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
    SHOW(curandSetPseudoRandomGeneratorSeed(generator, 1234));
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
    SHOW(curandSetGeneratorOffset(generator, 2));
    GET(fetch(bits, 3), curandGenerate(generator, bits, 3));
  }
}

template <class State>
__global__ void draw_bits(Wide seed, Wide sequence, Wide offset, unsigned* out) {
  State state;
  curand_init(seed, sequence, offset, &state);
  for (int index = 0; index < 6; ++index) out[index] = curand(&state);
  skipahead(1001ULL, &state);
  out[6] = curand(&state);
}

template <class State>
__global__ void draw_reals(double* uniform, double* normal, unsigned* after) {
  State state;
  const auto restart = [&] { *after++ = curand(&state), curand_init(1234, 0, 0, &state); };
  curand_init(1234, 0, 0, &state);
  for (int index = 0; index < 3; ++index) *uniform++ = curand_uniform(&state);
  restart();
  for (int index = 0; index < 3; ++index) *uniform++ = curand_uniform_double(&state);
  restart();
  for (int index = 0; index < 3; ++index) *normal++ = curand_normal(&state);
  restart();
  for (int index = 0; index < 3; ++index) *normal++ = curand_normal_double(&state);
  restart();
  const float2 pair = curand_normal2(&state);
  *normal++ = pair.x, *normal++ = pair.y;
  restart();
  const double2 wide_pair = curand_normal2_double(&state);
  *normal++ = wide_pair.x, *normal++ = wide_pair.y;
  restart();
  for (int index = 0; index < 2; ++index) *normal++ = curand_log_normal(&state, 1.0F, 0.5F);
  restart();
}

template <class State>
static void show_kernels_numbers() {
  unsigned* bits = room<unsigned>();
  double* reals = room<double>();
  const auto draw = [&](Wide seed, Wide sequence, Wide offset) {
    draw_bits<State><<<1, 1>>>(seed, sequence, offset, bits);
    return fetch(bits, 7);
  };
  EACH(Wide, seed, 0, 1, 2, 1234, 1ULL << 32, 2ULL << 32, ~0ULL) SHOW(draw(seed, 0, 0));
  EACH(Wide, far, 1, 2, 77777, ~0ULL) SHOW(draw(1234, far, 0)), SHOW(draw(1234, 0, far));
  draw_reals<State><<<1, 1>>>(reals, reals + 6, bits);
  SHOW(fetch(reals, 6));
  SHOW(roughly(fetch(reals + 6, 12)));
  SHOW(fetch(bits, 7));
}

CASE(xorwow_in_kernels) { show_kernels_numbers<curandState>(); }
CASE(philox_in_kernels) { show_kernels_numbers<curandStatePhilox4_32_10_t>(); }

__global__ void draw_fours(unsigned* bits, float* reals) {
  curandStatePhilox4_32_10_t state;
  curand_init(1234, 0, 1, &state);
  *reinterpret_cast<uint4*>(bits) = curand4(&state);
  reinterpret_cast<float4*>(reals)[0] = curand_uniform4(&state);
  reinterpret_cast<float4*>(reals)[1] = curand_normal4(&state);
}

CASE(philox_by_fours) {
  draw_fours<<<1, 1>>>(room<unsigned>(), room<float>());
  SHOW(fetch(room<unsigned>(), 4));
  SHOW(roughly(fetch(room<float>(), 8)));
}
