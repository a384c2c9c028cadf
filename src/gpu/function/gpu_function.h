// CnuasGPU's PCI face. abi/cnuas_gpu.h has its registers and commands.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "gpu/device/memory.h"
#include "os/event_loop.h"
#include "pci/function.h"

namespace cnuas::gpu::function {

// Gives one of the guest's processes its share of the device's memory, or null if it can have none.
using Admission = std::function<std::unique_ptr<Memory>(std::uint32_t pid, std::string_view name)>;

// Requests run on threads of their own, so the loop is never held up by a kernel.
std::unique_ptr<pci::Function> make_gpu_function(os::EventLoop& loop, pci::Bus& bus, Admission admit);

}  // namespace cnuas::gpu::function
