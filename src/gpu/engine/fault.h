#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cnuas::gpu {

// The values are those of CUDA's cudaError_t.
enum class Status : std::uint32_t {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kDeviceUnavailable = 46,
  kInvalidDeviceFunction = 98,
  kNoDevice = 100,
  kInvalidPtx = 218,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kLaunchTimeout = 702,
  kAssert = 710,
  kStackOverflow = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidProgramCounter = 718,
  kLaunchFailure = 719,
  kNotSupported = 801,
};

// Whatever a device refuses or a kernel does wrong. The text is for the user.
class DeviceError : public std::runtime_error {
 public:
  DeviceError(Status status, const std::string& words) : std::runtime_error(words), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace cnuas::gpu
