#pragma once

#include <map>
#include <string>
#include <vector>

#include "rdma/host/blade_kernel.h"

namespace cnuas::rdma::host {

// A blade's directory: real files, which the shim shows in place of /sys and /dev, kept up with its adapters.
class Sysfs {
 public:
  explicit Sysfs(const BladeSpec& blade);
  ~Sysfs();

  // `path` is relative to the blade's directory. A reader sees the old text or the new, never a part.
  void write(const std::string& path, const std::string& text);
  void add_device_node(const std::string& name);

 private:
  void describe_pci_tree(const BladeSpec& blade);
  void describe_pci_function(const std::string& path, const char* kind, unsigned device);
  void link(const std::string& path, const std::string& target);
  void describe_adapter(std::size_t index, const Nic& nic);
  void describe_port(std::size_t index, const Nic& nic);

  std::filesystem::path root_;
  std::map<std::string, std::string> written_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace cnuas::rdma::host
