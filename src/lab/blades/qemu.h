// QEMU's command line for one guest.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lab/plan/plan.h"
#include "os/child_process.h"
#include "pci/transport.h"

namespace cnuas::lab {

// What `cnuas` has found out and built for a guest, since that is too slow for the daemon.
struct Machine {
  std::string qemu;
  pci::Transport transport = pci::Transport::kProxy;
  bool kvm = false;
  std::filesystem::path image;  // from guest/image/build.sh
  std::filesystem::path work;   // the one directory of the host's that the guest may change
};

inline constexpr char kConsoleLog[] = "console.log";
inline constexpr char kConsoleSocket[] = "console.sock";
inline constexpr char kQemuLog[] = "qemu.log";
// The guest reads its settings from the files in this directory.
inline constexpr char kGuestSettings[] = "settings";

// QEMU runs in the blade's directory, so sockets there have short paths wherever that is.
class QemuCommand {
 public:
  QemuCommand(const Machine& machine, const GuestSettings& settings);

  // Each of these gives our end of a new socket, non-blocking.
  os::Fd add_agent_port();
  os::Fd add_qtest();
  os::Fd add_proxy_function();
  // Frames cross it behind a 32-bit big-endian length.
  os::Fd add_virtio_net(const rdma::MacAddress& mac);

  void add_vfio_user_function(const std::string& socket_name);
  // An ivshmem-plain device whose BAR 2 is the file.
  void add_shared_memory(int fd, std::uint64_t size);

  // To start QEMU with, while this lasts.
  os::ChildSpec child_in(const std::filesystem::path& directory) const;

 private:
  void add(std::initializer_list<std::string> words) { words_.insert(words_.end(), words); }
  void add_share(const std::string& tag, const std::filesystem::path& path, bool writable);
  // Gives our end; QEMU's is then the last of inherited_.
  os::Fd make_socket();
  std::string new_id() { return "cnuas" + std::to_string(++ids_); }

  std::vector<std::string> words_;
  std::vector<os::Fd> inherited_;
  int ids_ = 0;
};

}  // namespace cnuas::lab
