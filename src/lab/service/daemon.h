// The life of a lab's daemon, from its own side.
#pragma once

#include <functional>
#include <memory>

#include "lab/plan/lab_file.h"
#include "os/line_server.h"

namespace cnuas::lab {

class Lab;

// Whoever answers on the control socket, and knows when the lab is ready. A split lab has another:
// lab/split/host.h.
class Keeper {
 public:
  virtual ~Keeper() = default;
  virtual void serve(std::string_view request, const os::LineServer::Reply& reply) = 0;
  virtual void when_ready(std::function<void()> then) = 0;
};

struct DaemonOptions {
  LabOptions lab;
  // A socket to whoever started the daemon. Until the lab is ready, faults go to standard error and the exit
  // status. Then the daemon turns to its log and sends one byte. Without a parent it stays in the foreground.
  os::Fd parent;
  // The lab, the programs on its blades and its directory all end when the parent closes that socket.
  bool temporary = false;
  // For a host of a split lab, which also ends when that socket closes.
  std::function<std::unique_ptr<Keeper>(Lab&)> make_keeper;
};

// Returns when the lab has been ended, by request or by a signal.
void run_daemon(DaemonOptions options);

}  // namespace cnuas::lab
