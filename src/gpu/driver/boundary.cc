#include "gpu/driver/boundary.h"

#include <fmt/core.h>

#include "gpu/engine/fault.h"

namespace cnuas::gpu::driver {

void refuse(cudaError_t error, const std::string& words) {
  throw DeviceError(static_cast<Status>(error), words);
}

void check_flags(unsigned flags, unsigned known) {
  if ((flags & ~known) != 0)
    refuse(cudaErrorInvalidValue, fmt::format("it has no flags {:#x}", flags & ~known));
}

void check_choice(int value, int least, int most, const char* what) {
  if (value < least || value > most)
    refuse(cudaErrorInvalidValue, fmt::format("{} is from {} to {}, not {}", what, least, most, value));
}

cudaError_t report_exception(const char* function) {
  const auto say = [&](const char* words) {
    if (*words != '\0')
      std::fprintf(stderr, "cnuas: %s%s%s\n", function ? function : "", function ? ": " : "", words);
  };
  try {
    throw;
  } catch (const DeviceError& error) {
    say(error.what());
    return static_cast<cudaError_t>(error.status());
  } catch (const std::bad_alloc&) {
    return cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    say(error.what());
    return cudaErrorUnknown;
  }
}

}  // namespace cnuas::gpu::driver
