// The daemon's end of live capture. lab/control/capture.h has the protocol.
#pragma once

#include <map>
#include <memory>

#include "lab/control/lab_directory.h"
#include "lab/fabric/fabric.h"
#include "os/unix_socket.h"

namespace cnuas::lab {

class CaptureServer {
 public:
  CaptureServer(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric);
  ~CaptureServer();

 private:
  class Session;

  os::EventLoop& loop_;
  Fabric& fabric_;
  std::map<const Session*, std::unique_ptr<Session>> sessions_;
  os::UnixListener listener_;
};

}  // namespace cnuas::lab
