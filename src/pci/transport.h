// The two ways in which an unpatched QEMU reaches a function that lives in another process.
#pragma once

#include <memory>

#include "os/event_loop.h"
#include "pci/function.h"

namespace cnuas::pci {

enum class Transport {
  kProxy,     // x-pci-proxy-dev, from QEMU 6.0
  kVfioUser,  // vfio-user-pci, from QEMU 10.1
};

// One function's way to one running QEMU. Its descriptors may be passed to any process.
struct Link {
  Transport transport = Transport::kProxy;
  os::Fd socket;
  // The proxy has no MSI-X, so its interrupts are written to the guest's qtest socket, which all of a
  // guest's links share. Whoever started QEMU reads the replies.
  os::Fd qtest;
};

// The function is served until this is dropped, which destroys it.
using Attachment = std::shared_ptr<void>;

Attachment serve_proxy(os::EventLoop& loop, Link link, const FunctionMaker& make);
Attachment serve_vfio_user(os::EventLoop& loop, Link link, const FunctionMaker& make);

inline Attachment serve(os::EventLoop& loop, Link link, const FunctionMaker& make) {
  const auto server = link.transport == Transport::kProxy ? serve_proxy : serve_vfio_user;
  return server(loop, std::move(link), make);
}

}  // namespace cnuas::pci
