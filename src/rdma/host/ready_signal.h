#pragma once

#include "os/fd.h"

namespace cnuas::rdma::host {

// The descriptor that a program polls for a device with a queue of events. It is readable while the queue has
// any, and for good once the lab is gone. It is a socket, on which the shim can wait as a real read would.
class ReadySignal {
 public:
  ReadySignal();

  int descriptor_for_program() const { return theirs_.get(); }
  void set(bool ready);

 private:
  os::Fd ours_;
  os::Fd theirs_;
  bool ready_ = false;
};

}  // namespace cnuas::rdma::host
