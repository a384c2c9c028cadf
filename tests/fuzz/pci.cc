// PCI: a guest's driver at the vNIC and at the accelerator, and here QEMU's messages on the two transports.
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/socket.h>

#include "guest.h"
#include "lone_adapter.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "pci/transport.h"
#include "rdma/function/vnic.h"

namespace cnuas::fuzz {
namespace {

constexpr std::uint64_t kRamBytes = 4 * GuestRam::kPage;

template <typename... Fields>
Buffer vfio_user_message(std::uint16_t command, const Fields&... fields) {
  const std::uint32_t size = 16 + (sizeof fields + ...);
  return buffer_of(std::uint16_t{1}, command, size, 0U, 0U, fields...);
}

Buffer any_vfio_user_message(Input& input) {
  const std::uint64_t zero = 0, offset = 4 * input.below(64);
  const std::uint32_t region = input.pick<std::uint32_t>({0, 1, 2, VFIO_PCI_CONFIG_REGION_INDEX});
  switch (input.below(6)) {
    case 0: return vfio_user_message(2, 32U, 3U, zero, zero, kRamBytes);  // map
    case 1: return vfio_user_message(3, 24U, 0U, zero, kRamBytes);        // unmap
    case 2:
      return vfio_user_message(8, 20U, VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
                               +VFIO_PCI_MSIX_IRQ_INDEX, input.below(4), 1U);
    case 3: return vfio_user_message(9, offset, region, 4U);  // read
    case 4:
      return vfio_user_message(10, offset, region, 4U,
                               static_cast<std::uint32_t>(input.odd_number()));  // write
    default: return vfio_user_message(input.pick<std::uint16_t>({1, 4, 5, 7, 13}), 32U, 0U, region);
  }
}

template <typename... Fields>
Buffer proxy_message(std::uint32_t command, const Fields&... fields) {
  return buffer_of(command, 0U, std::uint64_t{(sizeof fields + ...)}, fields...);
}

Buffer any_proxy_message(Input& input) {
  using Eight = std::array<std::uint64_t, 8>;
  switch (input.below(4)) {
    case 0: return proxy_message(0, Eight{}, Eight{kRamBytes}, Eight{});  // the memory map
    case 1:                                                               // a configuration write or read
      return proxy_message(
          2 + input.below(2),
          input.pick<std::uint32_t>({PCI_COMMAND, PCI_BASE_ADDRESS_0, PCI_BASE_ADDRESS_2, 0x40}),
          static_cast<std::uint32_t>(input.odd_number()), 4U);
    default:  // a BAR write or read, a legacy interrupt or a reset
      return proxy_message(4 + input.below(4), input.odd_number() + 4 * input.below(16), input.odd_number(),
                           4U);
  }
}

void drive_transport(Input& input) {
  os::EventLoop loop;
  LoneAdapter adapter(loop.scheduler(), rdma::LinkLayer::kEthernet);
  const pci::Transport transport = input.pick({pci::Transport::kProxy, pci::Transport::kVfioUser});
  auto [ours, qemus] = os::make_socket_pair(SOCK_STREAM);
  auto [qtest, qemus_qtest] = os::make_socket_pair(SOCK_STREAM);
  const os::Fd ram = make_memory_file(kRamBytes);
  const pci::Attachment attachment = pci::serve(
      loop, {transport, std::move(ours), std::move(qtest)},
      [&](pci::Bus& bus) { return rdma::function::make_vnic(loop.scheduler(), adapter.nic, bus, {}); });
  while (input.has_step()) {
    Buffer message =
        transport == pci::Transport::kProxy ? any_proxy_message(input) : any_vfio_user_message(input);
    input.spoil_with_length(message);
    os::send_with_fds(qemus.get(), message, std::vector(input.pick<std::size_t>({1, 0, 2}), ram.get()));
    take_one_turn(loop);
  }
}

void run(Input& input) { input.pick({drive_vnic, drive_vnic, drive_accelerator, drive_transport})(input); }

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
