// The sockets on which the shim asks why its process has failed, or says that it has not.
#pragma once

#include <deque>

#include "lab/control/lab_directory.h"
#include "lab/why/journal.h"
#include "os/unix_socket.h"

namespace cnuas::lab {

class ProgramEnds {
 public:
  // It listens on each blade of which `first_entries` tells.
  ProgramEnds(os::EventLoop& loop, const LabDirectory& directory, Journal& journal,
              Observers<const BladePlan&>& first_entries);

 private:
  void listen_on(const BladePlan& blade);

  os::EventLoop& loop_;
  const LabDirectory& directory_;
  Journal& journal_;
  std::deque<os::UnixListener> listeners_;
  Subscription entries_;
};

}  // namespace cnuas::lab
