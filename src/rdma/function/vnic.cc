#include "rdma/function/vnic.h"

#include <algorithm>
#include <atomic>

#include "rdma/function/descriptions.h"
#include "rdma/function/ethernet.h"
#include "rdma/function/verbs.h"

namespace cnuas::rdma::function {
namespace {

constexpr std::uint32_t kEthernetClass = 0x02'00'00;
constexpr std::uint32_t kInfiniBandClass = 0x02'07'00;
constexpr std::uint32_t kBarSize = 4096;

class Vnic final : public pci::Function {
 public:
  Vnic(Scheduler& scheduler, Nic& nic, pci::Bus& bus, Agents agent, const pci::GuestMemory* peers)
      : scheduler_(scheduler),
        nic_(nic),
        bus_(bus),
        agent_(std::move(agent)),
        memory_(bus.memory(), peers),
        link_changes_(
            nic.port().cable().link_observers().add([&bus](bool) { bus.interrupt(CNUAS_VECTOR_LINK); })) {
    stop_rdma();
  }

  ~Vnic() override { stop_rdma(); }

  pci::Identity identity() const override {
    return {.vendor = CNUAS_PCI_VENDOR,
            .device = CNUAS_PCI_DEVICE_VNIC,
            .class_code = is_ethernet() ? kEthernetClass : kInfiniBandClass,
            .revision = CNUAS_VNIC_VERSION,
            .bar_sizes = {kBarSize, kBarSize},
            .vectors = CNUAS_VECTORS};
  }

  std::uint64_t read(unsigned bar, std::uint32_t offset, unsigned size) override {
    if (bar != CNUAS_BAR_REGISTERS || size != 4) return 0;
    switch (offset) {
      case CNUAS_REG_VERSION: return CNUAS_VNIC_VERSION;
      case CNUAS_REG_LINK_UP: return nic_.port().cable().link_up() ? 1 : 0;
      case CNUAS_REG_CMD_CONSUMER: return next_command_;
      default: return 0;
    }
  }

  void write(unsigned bar, std::uint32_t offset, unsigned size, std::uint64_t wide_value) override {
    const auto value = static_cast<std::uint32_t>(wide_value);
    if (size != 4) return;
    if (bar == CNUAS_BAR_DOORBELL) return nic_.ring_doorbell(value);
    switch (offset) {
      case CNUAS_REG_RESET: return reset();
      case CNUAS_REG_CMD_BASE_LOW: command_base_ = (command_base_ & ~0xFFFF'FFFFULL) | value; break;
      case CNUAS_REG_CMD_BASE_HIGH:
        command_base_ = std::uint64_t{value} << 32 | (command_base_ & 0xFFFF'FFFF);
        break;
      case CNUAS_REG_CMD_PRODUCER: return run_commands(value % CNUAS_CMD_SLOTS);
      case CNUAS_REG_TX_DOORBELL:
        if (ethernet_) ethernet_->transmit();
        break;
      default: break;
    }
  }

  void reset() override {
    ethernet_.reset();
    stop_rdma();
    command_base_ = next_command_ = 0;
  }

 private:
  bool is_ethernet() const { return nic_.config().link_layer == LinkLayer::kEthernet; }

  void run_commands(std::uint32_t producer) {
    for (; next_command_ != producer; next_command_ = (next_command_ + 1) % CNUAS_CMD_SLOTS) {
      const std::uint64_t slot = command_base_ + next_command_ * sizeof(cnuas_command);
      cnuas_command command{};
      if (!bus_.memory().read(slot, mutable_bytes_of(command))) {
        nic_.record_mishap(
            0, fmt::format("the command queue at {:#x} is not in the guest's RAM", command_base_));
        continue;
      }
      std::uint32_t status = 0;
      const VerbCall asked = call_of(command);
      try {
        execute(command);
        if (asked.verb != kUnnamedCommand) nic_.success_observers().notify(asked);
      } catch (const VerbError& refusal) {
        status = refusal.code();
        nic_.record_refusal(asked, refusal);
      }
      command.status = CNUAS_CMD_PENDING;
      bus_.memory().write(slot, bytes_of(command));
      std::atomic_thread_fence(std::memory_order_release);
      bus_.memory().write(slot + offsetof(cnuas_command, status), bytes_of(status));
    }
  }

  void execute(cnuas_command& command) {
    switch (command.opcode) {
      case CNUAS_CMD_QUERY_DEVICE: command.device = describe_device(nic_); break;
      case CNUAS_CMD_QUERY_PORT: command.port = describe_port(nic_.port()); break;
      case CNUAS_CMD_QUERY_COUNTER: command.counter = describe_counter(nic_.port(), command.number); break;
      case CNUAS_CMD_START_NET:
        require(is_ethernet() && !ethernet_, "the port is not Ethernet, or has been started");
        ethernet_.emplace(nic_.port(), bus_, memory_, command.rings[0], command.rings[1]);
        break;
      case CNUAS_CMD_STOP_NET: ethernet_.reset(); break;
      case CNUAS_CMD_START_RDMA:
        require(!verbs_, "RDMA has been started");
        verbs_.emplace(scheduler_, nic_, bus_, memory_, command.rings[0], command.rings[1]);
        break;
      case CNUAS_CMD_STOP_RDMA: stop_rdma(); break;
      case CNUAS_CMD_SET_GID: set_gid(command.number, Gid::from_bytes(command.group.gid)); break;
      case CNUAS_CMD_SET_MANAGER:
        require(agent_.set_manager_present != nullptr, "the port has no subnet management agent");
        agent_.set_manager_present(manager_present_ = command.value != 0);
        break;
      case CNUAS_CMD_LOCAL_MAD:
        require(agent_.answer && agent_.answer(command.mad), "the subnet management agent gave no answer");
        break;
      default: require(verbs_.has_value(), "RDMA has not been started"); verbs_->execute(command);
    }
  }

  void set_gid(std::uint32_t index, const Gid& gid) {
    std::vector<Gid> gids = nic_.port().gids();
    require(is_ethernet() && index < gids.size(), "there is no such GID for a driver to set");
    gids[index] = gid;
    nic_.port().set_gids(std::move(gids));
  }

  void stop_rdma() {
    verbs_.reset();
    if (is_ethernet()) nic_.port().set_gids(std::vector<Gid>(CNUAS_GIDS));
    if (std::exchange(manager_present_, false)) agent_.set_manager_present(false);
  }

  Scheduler& scheduler_;
  Nic& nic_;
  pci::Bus& bus_;
  Agents agent_;
  DriverMemory memory_;
  std::uint64_t command_base_ = 0;
  std::uint32_t next_command_ = 0;
  bool manager_present_ = false;
  std::optional<Ethernet> ethernet_;
  std::optional<Verbs> verbs_;
  Subscription link_changes_;
};

}  // namespace

std::unique_ptr<pci::Function> make_vnic(Scheduler& scheduler, Nic& nic, pci::Bus& bus, Agents agent,
                                         const pci::GuestMemory* peers) {
  return std::make_unique<Vnic>(scheduler, nic, bus, std::move(agent), peers);
}

}  // namespace cnuas::rdma::function
