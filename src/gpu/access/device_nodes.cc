// The two back ends that have a driver: a guest's PCI function, and the cnuasgpu_host module.
#include <cnuas_gpu.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>

#include "gpu/access/discovery.h"
#include "gpu/device/context.h"
#include "gpu/function/calls.h"
#include "gpu/link/relay.h"
#include "os/fd.h"

namespace cnuas::gpu {
namespace {

using function::kDataOffset;
using function::kDataRoom;
using function::Reply;
using function::Request;
using Kind = Request::Kind;

os::Fd open_node(const std::string& path) {
  os::Fd node(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!node)
    throw DeviceError(Status::kDeviceUnavailable,
                      fmt::format("cannot open {}: {}", path, std::strerror(errno)));
  return node;
}

class KernelOwnedMemory : public Memory {
 public:
  explicit KernelOwnedMemory(const std::string& path) : node_(open_node(path)) {}

  std::uint64_t total_bytes() override { return ask().total_bytes; }
  std::uint64_t free_bytes() override { return ask().free_bytes; }
  std::shared_ptr<std::byte> allocate(std::uint64_t bytes) override {
    return map_memory(std::max<std::uint64_t>(bytes, 1), node_.get());
  }

 private:
  cnuasgpu_host_memory ask() const {
    cnuasgpu_host_memory memory{};
    os::checked(ioctl(node_.get(), CNUASGPU_IOCTL_HOST_MEMORY, &memory), "ask cnuasgpu_host for its memory");
    return memory;
  }

  os::Fd node_;
};

// Everything is done by the rack's process, outside the guest.
class PciDevice : public Device {
 public:
  PciDevice(const std::string& path, std::uint64_t first_address) : node_(open_node(path)) {
    tell(CNUASGPU_IOCTL_OPEN, first_address, 0, Status::kDeviceUnavailable, "open the device");
  }

  DeviceState state() override { return Call(*this).make({.kind = Kind::kState}).state; }
  std::uint64_t allocate(std::uint64_t bytes) override {
    return Call(*this).make({.kind = Kind::kAllocate, .bytes = bytes}).address;
  }

  void map_host(std::span<std::byte> memory) override {
    tell(CNUASGPU_IOCTL_MAP, reinterpret_cast<std::uint64_t>(memory.data()), memory.size(),
         Status::kOutOfMemory, "pin host memory");
  }

  void release(std::uint64_t address) override {
    if (address < kGlobalBase)
      return tell(CNUASGPU_IOCTL_UNMAP, address, 0, Status::kInvalidValue, "unpin host memory");
    Call(*this).make({.kind = Kind::kRelease, .to = address});
  }

  void write(std::uint64_t to, std::span<const std::byte> from) override {
    Call call(*this);
    for (std::uint64_t done = 0; done < from.size(); done += kDataRoom) {
      const std::uint64_t bytes = std::min(from.size() - done, kDataRoom);
      std::memcpy(call.data(), &from[done], bytes);
      call.make({.kind = Kind::kCopy, .to = to + done, .from = call.data_address(), .bytes = bytes});
    }
  }

  void read(std::span<std::byte> to, std::uint64_t from) override {
    Call call(*this);
    for (std::uint64_t done = 0; done < to.size(); done += kDataRoom) {
      const std::uint64_t bytes = std::min(to.size() - done, kDataRoom);
      call.make({.kind = Kind::kCopy, .to = call.data_address(), .from = from + done, .bytes = bytes});
      std::memcpy(&to[done], call.data(), bytes);
    }
  }

  void copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) override {
    Call(*this).make({.kind = Kind::kCopy, .to = to, .from = from, .bytes = bytes});
  }

  void fill(std::uint64_t to, std::byte value, std::uint64_t bytes) override {
    Call(*this).make(
        {.kind = Kind::kFill, .to = to, .from = static_cast<std::uint64_t>(value), .bytes = bytes});
  }

  // The text may be longer than a mailbox, so it goes by way of device memory.
  ModuleInfo load(const ModuleText& module) override {
    std::string ptx;
    for (const std::string_view piece : module.pieces) ptx += piece;
    const std::uint64_t text = allocate(ptx.size());
    std::string description;
    try {
      write(text, std::as_bytes(std::span(ptx)));
      Call(*this).make({.kind = Kind::kLoad, .from = text, .bytes = ptx.size()}, &description);
    } catch (const DeviceError&) {
      release(text);
      throw;
    }
    release(text);
    return function::read_module_description(description);
  }

  void unload(std::uint32_t module) override { Call(*this).make({.kind = Kind::kUnload, .call = {module}}); }

  KernelInfo describe(std::uint32_t module, std::uint32_t kernel) override {
    std::string description;
    Call(*this).make({.kind = Kind::kDescribe, .call = {module, kernel}}, &description);
    return function::read_kernel_description(description);
  }

  void launch(const KernelCall& kernel, std::span<const std::byte> arguments, std::string& printed) override {
    Call call(*this);
    std::copy(arguments.begin(), arguments.end(), call.data());
    call.make({.kind = Kind::kLaunch, .bytes = arguments.size(), .call = kernel}, &printed);
  }

  void multiply(const MatrixProduct& product) override {
    Call(*this).make({.kind = Kind::kMultiply, .product = product});
  }

  std::shared_ptr<std::byte> reach(std::uint64_t, std::uint64_t) override { return nullptr; }

  os::Fd export_memory(std::uint64_t address, std::uint64_t bytes) override {
    const cnuasgpu_range range{address, bytes};
    return os::Fd(os::checked(ioctl(node_.get(), CNUASGPU_IOCTL_EXPORT, &range), "make a DMA-BUF"));
  }

  link::Cable plug() override {
    const std::uint64_t lane = Call(*this).make({.kind = Kind::kOpenLane}).address;
    if (lane == 0) return {};
    const auto send = [this, lane](Bytes frame) {
      Call call(*this);
      std::memcpy(call.data(), frame.data(), frame.size());
      return call.make({.kind = Kind::kSendFrame, .to = lane, .bytes = frame.size()}).address != 0;
    };
    const auto receive = [this, lane] {
      std::string frame;
      Call(*this).make({.kind = Kind::kReceiveFrame, .to = lane}, &frame);
      return frame;
    };
    return link::relay(
        {send, receive, [this, lane] { Call(*this).make({.kind = Kind::kCloseLane, .to = lane}); }});
  }

  void stop() override {
    const cnuasgpu_range none{};
    ioctl(node_.get(), CNUASGPU_IOCTL_STOP, &none);
  }

 private:
  // Borrows a mailbox, so that calls from several threads can be under way at once.
  class Call {
   public:
    explicit Call(PciDevice& device) : device_(device) {
      const std::lock_guard lock(device.mutex_);
      if (device.spare_mailboxes_.empty()) {
        mailbox_ = map_memory(function::kMailboxBytes, -1);
        if (!mailbox_) throw std::bad_alloc();
        device.map_host({mailbox_.get(), function::kMailboxBytes});
      } else {
        mailbox_ = std::move(device.spare_mailboxes_.back());
        device.spare_mailboxes_.pop_back();
      }
    }
    ~Call() {
      const std::lock_guard lock(device_.mutex_);
      device_.spare_mailboxes_.push_back(std::move(mailbox_));
    }

    std::byte* data() const { return mailbox_.get() + kDataOffset; }
    std::uint64_t data_address() const { return reinterpret_cast<std::uint64_t>(data()); }

    Reply make(const Request& request, std::string* result = nullptr) {
      const Reply reply = exchange(request);
      std::string all;
      while (all.size() < reply.data_bytes) {
        if (!all.empty()) exchange({.kind = Kind::kMore, .from = all.size()});
        all.append(reinterpret_cast<const char*>(data()), std::min(reply.data_bytes - all.size(), kDataRoom));
      }
      if (result != nullptr) result->append(all, 0, reply.result_bytes);
      if (reply.status != Status::kSuccess) throw DeviceError(reply.status, all.substr(reply.result_bytes));
      return reply;
    }

   private:
    Reply exchange(const Request& request) {
      std::memcpy(mailbox_.get(), &request, sizeof request);
      device_.tell(CNUASGPU_IOCTL_CALL, reinterpret_cast<std::uint64_t>(mailbox_.get()),
                   function::kMailboxBytes, Status::kDeviceUnavailable, "call the device");
      Reply reply;
      std::memcpy(&reply, mailbox_.get(), sizeof reply);
      return reply;
    }

    PciDevice& device_;
    std::shared_ptr<std::byte> mailbox_;
  };

  void tell(unsigned long request, std::uint64_t address, std::uint64_t bytes, Status failure,
            const char* doing) const {
    const cnuasgpu_range range{address, bytes};
    if (ioctl(node_.get(), request, &range) != 0)
      throw DeviceError(failure, fmt::format("cannot {}: {}", doing, std::strerror(errno)));
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<std::byte>> spare_mailboxes_;
  os::Fd node_;
};

std::vector<std::string> nodes_named(const char* stem) {
  std::vector<std::string> paths;
  while (paths.size() < kMaxDevices && access((stem + std::to_string(paths.size())).c_str(), F_OK) == 0) {
    paths.push_back(stem + std::to_string(paths.size()));
  }
  return paths;
}

}  // namespace

std::vector<Found> find_pci_functions() {
  std::vector<Found> found;
  for (const std::string& path : nodes_named("/dev/cnuasgpu")) {
    found.push_back({"pci", [path](std::uint64_t first_address) {
                       return std::make_unique<PciDevice>(path, first_address);
                     }});
  }
  return found;
}

std::vector<Found> find_host_module() {
  std::vector<Found> found;
  for (const std::string& path : nodes_named("/dev/cnuasgpu_host")) {
    found.push_back({"host", [path](std::uint64_t first_address) {
                       return std::make_unique<Context>(std::make_unique<KernelOwnedMemory>(path),
                                                        first_address);
                     }});
  }
  return found;
}

}  // namespace cnuas::gpu
