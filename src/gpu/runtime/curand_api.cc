// cuRAND's host interface.
#include <variant>

#include "gpu/include/curand.h"
#include "gpu/runtime/library_handle.h"
#include "gpu/runtime/random_lanes.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

constexpr std::size_t kResultsAtOnce = 1 << 16;

// What the calls since the seed or the offset was last set draw from, as their streams get to them.
struct Source {
  Source(std::uint64_t its_seed, std::uint64_t start) : seed(its_seed), position(start) {}

  std::uint64_t seed, position;
  std::mutex mutex;
  std::variant<std::monostate, RandomLanes<curandStateXORWOW>, RandomLanes<curandStatePhilox4_32_10>> lanes;
};

struct Generator {
  curandRngType_t type = CURAND_RNG_PSEUDO_DEFAULT;
  bool is_on_host = false;
  LibraryHandle place;
  std::uint64_t seed = 0;
  std::uint64_t position = 0;  // the offset, and all that has been asked for since
  std::shared_ptr<Source> source;

  bool is_xorwow() const { return type == CURAND_RNG_PSEUDO_DEFAULT || type == CURAND_RNG_PSEUDO_XORWOW; }
};

Handles<curandGenerator_t, Generator>& generators() {
  static auto& only = *new Handles<curandGenerator_t, Generator>("generator");
  return only;
}

template <typename Change>
curandStatus_t change(curandGenerator_t handle, Change how, const char* function = __builtin_FUNCTION()) {
  curandStatus_t status = CURAND_STATUS_NOT_INITIALIZED;
  attempt([&] { generators().change(handle, [&](Generator& kept) { status = how(kept); }); }, function);
  return status;
}

curandStatus_t create(curandGenerator_t* handle, curandRngType_t type, bool is_on_host,
                      const char* function = __builtin_FUNCTION()) {
  const auto add = [&] {
    curandGenerator_t& made = out(handle);
    made = generators().add({type, is_on_host, {is_on_host ? nullptr : the_driver().session()}});
  };
  switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
    case CURAND_RNG_PSEUDO_XORWOW:
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
      return attempt(add, function) == cudaSuccess ? CURAND_STATUS_SUCCESS
                                                   : CURAND_STATUS_INITIALIZATION_FAILED;
    case CURAND_RNG_PSEUDO_MRG32K3A:
    case CURAND_RNG_PSEUDO_MTGP32:
    case CURAND_RNG_PSEUDO_MT19937:
      // How cuRAND seeds these is not public.
      attempt(
          [] {
            refuse(cudaErrorNotSupported,
                   "Cnuas cannot give a GPU's numbers for MRG32k3a, MTGP32 or MT19937; use "
                   "CURAND_RNG_PSEUDO_XORWOW or CURAND_RNG_PSEUDO_PHILOX4_32_10");
          },
          function);
      // A program that ignores the status then has each later call refused too.
      if (handle != nullptr) *handle = nullptr;
  }
  return CURAND_STATUS_TYPE_ERROR;
}

template <typename T, typename Draw>
void fill(const Generator& generator, std::span<T> results, Draw draw) {
  Source& source = *generator.source;
  const std::lock_guard lock(source.mutex);
  const auto from = [&]<typename State>(State*) {
    if (source.lanes.index() == 0) source.lanes.emplace<RandomLanes<State>>(source.seed, source.position);
    std::get<RandomLanes<State>>(source.lanes).fill(results, draw);
  };
  generator.is_xorwow() ? from(static_cast<curandStateXORWOW*>(nullptr))
                        : from(static_cast<curandStatePhilox4_32_10*>(nullptr));
}

template <typename T, typename Draw>
void fill_in_stream(const Generator& generator, T* to, size_t count, Draw draw) {
  const Stream stream = generator.place.stream_for_work();
  const bool was_idle = stream.is_idle();
  const Mark done = stream.session->submit(stream, [=, device = &stream.session->device()] {
    const Allocation allocation = the_driver().allocation_at(to);
    const bool is_anothers =
        allocation.type == cudaMemoryTypeDevice && allocation.context != stream.session->context();
    if (allocation.bytes == 0 || is_anothers ||
        !allocation.holds(address_of(to), __uint128_t{count} * sizeof(T)))
      refuse(cudaErrorIllegalAddress,
             "cuRAND's results do not fit in one allocation that the device can reach");
    std::vector<T> part;
    for (std::size_t made = 0; made < count; made += part.size()) {
      part.resize(std::min(count - made, kResultsAtOnce));
      fill(generator, std::span(part), draw);
      device->write(address_of(to) + made * sizeof(T), std::as_bytes(std::span(part)));
    }
  });
  if (was_idle) done.wait();
}

template <typename T, typename Draw>
curandStatus_t generate(curandGenerator_t handle, T* to, size_t count, Draw draw,
                        const char* function = __builtin_FUNCTION()) {
  constexpr std::size_t kEachDraw = std::tuple_size_v<std::invoke_result_t<Draw, curandState*>>;
  Generator generator;
  const auto take = [&](Generator& kept) {
    if (count % kEachDraw != 0 && kept.is_xorwow()) return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
    if (const auto session = kept.place.session.lock(); session && session->fault() != cudaSuccess)
      return CURAND_STATUS_PREEXISTING_FAILURE;
    if (!kept.source) kept.source = std::make_shared<Source>(kept.seed, kept.position);
    kept.position += kept.is_xorwow() ? count / kEachDraw : count;
    generator = kept;
    return CURAND_STATUS_SUCCESS;
  };
  if (const curandStatus_t status = change(handle, take, function);
      status != CURAND_STATUS_SUCCESS || count == 0)
    return status;
  const auto work = [&] {
    if (!generator.is_on_host) return fill_in_stream(generator, to, count, draw);
    if (address_of(to) >= kGlobalBase) refuse(cudaErrorInvalidValue, "a host generator needs host memory");
    fill(generator, std::span(&out(to), count), draw);
  };
  return attempt(work, function) == cudaSuccess ? CURAND_STATUS_SUCCESS : CURAND_STATUS_LAUNCH_FAILURE;
}

}  // namespace

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  return create(generator, type, false);
}

curandStatus_t curandCreateGeneratorHost(curandGenerator_t* generator, curandRngType_t type) {
  return create(generator, type, true);
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  const cudaError_t error = attempt([&] { generators().remove(generator); });
  return error == cudaSuccess ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
}

// As in cuRAND, a new seed does not take the generator back to its start; only an offset does.
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
  return change(generator, [&](Generator& kept) {
    kept.seed = seed;
    kept.source = nullptr;
    return CURAND_STATUS_SUCCESS;
  });
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
  return change(generator, [&](Generator& kept) {
    kept.position = offset;
    kept.source = nullptr;
    return CURAND_STATUS_SUCCESS;
  });
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  const bool is_live = stream == nullptr || attempt([&] { the_driver().stream(stream); }) == cudaSuccess;
  return change(generator, [&](Generator& kept) {
    if (!is_live) return CURAND_STATUS_LAUNCH_FAILURE;
    kept.place.stream = stream;
    return CURAND_STATUS_SUCCESS;
  });
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* to, size_t count) {
  return generate(generator, to, count, [](auto* state) { return std::array{curand(state)}; });
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* to, size_t count) {
  return generate(generator, to, count, [](auto* state) { return std::array{curand_uniform(state)}; });
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* to, size_t count) {
  return generate(generator, to, count,
                  [](auto* state) { return std::array{__cnuas_uniform_53_bits(state)}; });
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* to, size_t count, float mean,
                                    float deviation) {
  return generate(generator, to, count, [=](auto* state) {
    const float2 pair = curand_normal2(state);
    return std::array{mean + deviation * pair.x, mean + deviation * pair.y};
  });
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* to, size_t count, double mean,
                                          double deviation) {
  return generate(generator, to, count, [=](auto* state) {
    const double2 pair = curand_normal2_double(state);
    return std::array{mean + deviation * pair.x, mean + deviation * pair.y};
  });
}
