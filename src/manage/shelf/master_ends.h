// Where programs outside join the segment as masters. Both kinds of end carry RTU frames as they are.
#pragma once

#include <list>

#include "manage/modbus/segment.h"
#include "os/loopback.h"
#include "os/serial_line.h"

namespace cnuas::manage::shelf {

class MasterEnd {
 public:
  MasterEnd(os::EventLoop& loop, modbus::Segment& segment, os::Fd device);
  bool closed() const { return line_.closed(); }

 private:
  modbus::Segment::Master master_;
  os::SerialLine line_;
};

class PtyEnd {
 public:
  PtyEnd(os::EventLoop& loop, modbus::Segment& segment);
  const std::string& path() const { return pty_.path; }

 private:
  void take_request(Bytes bytes);

  os::Pty pty_;
  modbus::Segment::Master master_;
  os::SerialLine line_;
};

// Hangs up on any user but our own and root.
class TcpEnd {
 public:
  static constexpr std::size_t kMostConnections = 16;

  TcpEnd(os::EventLoop& loop, modbus::Segment& segment);
  std::uint16_t port() const { return port_.number; }

 private:
  void accept_one();

  os::EventLoop& loop_;
  modbus::Segment& segment_;
  os::LoopbackPort port_;
  std::optional<os::Watch> arrivals_;
  std::list<MasterEnd> connections_;
};

}  // namespace cnuas::manage::shelf
