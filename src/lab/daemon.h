// The life of a lab's daemon, from its own side.
#pragma once

#include "lab/lab_file.h"
#include "os/fd.h"

namespace cnuas::lab {

struct DaemonOptions {
  LabOptions lab;
  // A socket to whoever started the daemon. Until the lab is ready, faults go to standard error and the exit
  // status. Then the daemon turns to its log and sends one byte. Without a parent it stays in the foreground.
  os::Fd parent;
  // The lab, the programs on its blades and its directory all end when the parent closes that socket.
  bool temporary = false;
};

// Returns when the lab has been ended, by request or by a signal.
void run_daemon(DaemonOptions options);

}  // namespace cnuas::lab
