#include "rdma/host/blade_kernel.h"

#include "rdma/host/connection.h"
#include "rdma/host/sysfs.h"
#include "rdma/host/uverbs_file.h"

namespace cnuas::rdma::host {

BladeKernel::BladeKernel(os::EventLoop& loop, BladeSpec spec)
    : loop_(loop),
      spec_(std::move(spec)),
      vigil_(loop.scheduler()),
      sysfs_(std::make_unique<Sysfs>(spec_)),
      listener_(loop, spec_.root / kKernelSocket, SOCK_SEQPACKET,
                [this](os::Fd socket) { accept(std::move(socket)); }) {
  for (std::size_t index = 0; index < spec_.adapters.size(); ++index) {
    add_device(fmt::format("uverbs{}", index), [this, index](pid_t) {
      return std::make_unique<UverbsFile>(loop_, *spec_.adapters[index], processes_);
    });
  }
}

BladeKernel::~BladeKernel() = default;

void BladeKernel::accept(os::Fd socket) {
  const auto open = [this](const std::string& device, pid_t caller) {
    const auto found = devices_.find(device);
    if (found == devices_.end()) throw VerbError(ENOENT, "there is no such device");
    return found->second(caller);
  };
  auto connection = std::make_unique<Connection>(loop_, vigil_, std::move(socket), open,
                                                 [this](Connection& closed) { connections_.erase(&closed); });
  connections_[connection.get()].swap(connection);
}

void BladeKernel::add_device(const std::string& name, Opener open) {
  sysfs_->add_device_node(name);
  devices_[name] = std::move(open);
}

void BladeKernel::add_sysfs_file(const std::string& path, const std::string& text) {
  sysfs_->write("sys/" + path, text);
}

std::vector<BladeKernel::OpenFile> BladeKernel::open_files() const {
  std::vector<OpenFile> files;
  for (const auto& [key, connection] : connections_) {
    if (!connection->device().empty()) files.push_back({connection->opener(), connection->device()});
  }
  return files;
}

}  // namespace cnuas::rdma::host
