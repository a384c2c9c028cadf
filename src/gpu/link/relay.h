// In a guest, a lane's frames cross the PCI function in mailboxes. These are the two ends of that crossing.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/bytes.h"
#include "gpu/link/cable.h"

namespace cnuas::gpu::link {

// The device's end: the lanes of one of the guest's processes. Safe to use from any thread. A call waits half
// a second at most, so that a process can always be ended; and throws Failure if the lane has closed.
class GuestLanes {
 public:
  // Gives the lane's number, or 0 if there is no cable.
  std::uint64_t add(Cable cable);
  void close(std::uint64_t lane);
  bool send(std::uint64_t lane, Bytes frame);
  // Empty if none came.
  std::string receive(std::uint64_t lane);

 private:
  std::shared_ptr<os::Fd> find(std::uint64_t lane);

  std::mutex mutex_;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, std::shared_ptr<os::Fd>> sockets_;
};

// The program's end: those three calls, by way of the device.
struct DeviceLane {
  std::function<bool(Bytes)> send;
  std::function<std::string()> receive;
  std::function<void()> close;
};

// Two threads make the lane look like the socket that it is in host mode. The fast path is the guest's
// ivshmem.
Cable relay(DeviceLane lane);

}  // namespace cnuas::gpu::link
