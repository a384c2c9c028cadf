// Stands in for Linux on one host-mode blade: its sysfs tree and its /dev/infiniband files.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/unix_socket.h"
#include "rdma/host/device_file.h"
#include "rdma/host/process_memory.h"
#include "rdma/host/vigil.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma::host {

struct BladeSpec {
  std::string name;
  std::filesystem::path root;        // made here, and removed with the kernel; see kBladeRootVariable
  std::filesystem::path hosts_file;  // the lab's, which root/hosts links to
  std::vector<Nic*> adapters;        // rxe0, rxe1, ...; they must outlive the kernel
  std::size_t accelerators = 0;
};

class Connection;
class Sysfs;

// Making one writes some eighty files an adapter, so a lab does it when a blade is first entered.
class BladeKernel {
 public:
  BladeKernel(os::EventLoop& loop, BladeSpec spec);
  ~BladeKernel();

  const BladeSpec& spec() const { return spec_; }

  // Makes /dev/infiniband/NAME appear. `open` may throw as DeviceFile::handle does. uverbsN are there
  // already.
  using Opener = std::function<std::unique_ptr<DeviceFile>(pid_t caller)>;
  void add_device(const std::string& name, Opener open);
  // Writes /sys/PATH, with a newline after the text.
  void add_sysfs_file(const std::string& path, const std::string& text);

  struct OpenFile {
    pid_t process = 0;
    std::string device;
  };
  std::vector<OpenFile> open_files() const;

 private:
  void accept(os::Fd socket);

  os::EventLoop& loop_;
  BladeSpec spec_;
  Vigil vigil_;
  Processes processes_;
  std::unique_ptr<Sysfs> sysfs_;
  std::map<std::string, Opener> devices_;
  std::map<const Connection*, std::unique_ptr<Connection>> connections_;
  os::UnixListener listener_;
};

}  // namespace cnuas::rdma::host
