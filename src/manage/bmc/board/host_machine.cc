// A BMC as processes on this machine, with ptys for UARTs.
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "manage/bmc/board/machine.h"
#include "manage/bmc/ipmi_line.h"
#include "os/child.h"
#include "os/process.h"
#include "os/serial_line.h"
#include "os/unix_socket.h"

namespace cnuas::manage::bmc {
namespace {

class HostMachine final : public Machine {
 public:
  HostMachine(const Setup& setup, const std::string& program) {
    settings = {{"address", "127.0.0.1"}};
    if (setup.kind == "rack") {
      rs485 = std::move(rs485_.emplace().ours);
      settings["rs485"] = rs485_->path;
    } else if (setup.kind == "sled") {
      console_.emplace().held_open = os::Fd();
      settings["console"] = console_->path;
    }
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
    sideband = std::move(ends.first);
    std::pair<os::Fd, os::Fd> ipmi_ends = os::make_socket_pair(SOCK_DGRAM);
    ipmi_line_ = std::move(ipmi_ends.first);
    settings["ipmi_line"] = std::to_string(ipmi_ends.second.get());
    ipmi_replies_.emplace(setup.loop, ipmi_line_.get(), EPOLLIN,
                          [this, tell = setup.on_ipmi_reply](std::uint32_t) { take_ipmi_reply(tell); });
    const os::ChildSpec spec{.command = {program, "-"},
                             .directory = setup.directory,
                             .log = "cnuas-bmcd.log",
                             .input = ends.second.get(),
                             .inherited = {ipmi_ends.second.get()},
                             .stop_signal = SIGTERM};
    process_.emplace(setup.loop, spec,
                     [this, tell = setup.on_exit](int status) { tell(status, process_->last_words()); });
  }

  void stop() override { process_->stop(); }

  // The pty hangs up while no session has it open, so that output is not saved up for the next.
  os::Fd take_console() override {
    pollfd pty{.fd = console_ ? console_->ours.get() : -1};
    return console_ && poll(&pty, 1, 0) == 0 ? os::Fd(fcntl(pty.fd, F_DUPFD_CLOEXEC, 0)) : os::Fd();
  }

  void send_ipmi(const sockaddr_in& client, Bytes datagram) override {
    std::vector<std::uint8_t> framed(sizeof client + datagram.size());
    std::ranges::copy(datagram, std::ranges::copy(bytes_of(client), framed.begin()).out);
    os::send_with_fds(ipmi_line_.get(), framed, {});
  }

 private:
  void take_ipmi_reply(const DatagramHandler& tell) const {
    struct {
      sockaddr_in client;
      std::array<std::uint8_t, kLongestDatagram> datagram;
    } framed{};
    const ssize_t size = recv(ipmi_line_.get(), &framed, sizeof framed, MSG_DONTWAIT);
    if (std::cmp_greater(size, sizeof framed.client))
      tell(framed.client, Bytes(framed.datagram).first(size - sizeof framed.client));
  }

  os::Fd ipmi_line_;
  std::optional<os::Watch> ipmi_replies_;
  std::optional<os::Pty> rs485_, console_;
  std::optional<os::Child> process_;
};

}  // namespace

MachineMaker host_processes() {
  os::find_program("dbus-daemon", "the package dbus-daemon");
  os::find_program("ipmi_sim", "the package openipmi");
  os::find_beside_us(kIpmiLineLibrary, "manage");
  return [program = os::find_beside_us("cnuas-bmcd", "manage")](const Machine::Setup& setup) {
    return std::make_unique<HostMachine>(setup, program);
  };
}

}  // namespace cnuas::manage::bmc
