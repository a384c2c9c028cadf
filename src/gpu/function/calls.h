// What a guest's program and the device say to each other in a mailbox: a Request and its data, and then a
// Reply and its data. The driver does not read them. Both ends come from one build, and the version says so.
#pragma once

#include "gpu/device/device.h"

namespace cnuas::gpu::function {

inline constexpr std::uint32_t kCallsVersion = 4;
inline constexpr std::uint64_t kMailboxBytes = 256 << 10;

struct Request {
  enum class Kind : std::uint32_t {
    kState,
    kAllocate,  // bytes
    kRelease,   // to
    kCopy,      // to, from, bytes
    kFill,      // to, bytes, and the value in `from`
    kLoad,      // the PTX is at from, bytes
    kUnload,    // call.module
    kDescribe,  // call.module and call.kernel
    kLaunch,    // call; `bytes` of arguments follow
    kMultiply,  // product
    kMore,      // the next part of the last reply's data, starting at `from`
    // CnuasLink, as in link/relay.h. The lane is `to`, and a number or truth comes back as the address.
    kOpenLane,
    kCloseLane,
    kSendFrame,  // `bytes` of frame follow
    kReceiveFrame,
  };

  std::uint32_t version = kCallsVersion;
  Kind kind = Kind::kState;
  std::uint64_t to = 0, from = 0, bytes = 0;
  KernelCall call;
  MatrixProduct product;
};

struct Reply {
  Status status = Status::kSuccess;
  std::uint64_t address = 0;
  DeviceState state;
  // The data is a result (a description, or what a kernel printed) and then an error's words.
  std::uint64_t result_bytes = 0, data_bytes = 0;
};

inline constexpr std::uint64_t kDataOffset = 256;
inline constexpr std::uint64_t kDataRoom = kMailboxBytes - kDataOffset;
static_assert(sizeof(Request) <= kDataOffset && sizeof(Reply) <= kDataOffset);

std::string describe_module(const ModuleInfo& module);
ModuleInfo read_module_description(const std::string& text);
std::string describe_kernel(const KernelInfo& kernel);
KernelInfo read_kernel_description(const std::string& text);

}  // namespace cnuas::gpu::function
