// A driver that sets the vNIC up soundly, and then spoils commands, rings and registers.
#include "cnuas_vnic.h"
#include "guest.h"
#include "lone_adapter.h"
#include "qp_steps.h"
#include "rdma/function/vnic.h"
#include "ring_driver.h"

namespace cnuas::fuzz {
namespace {

using namespace rdma;

constexpr std::uint64_t kPage = GuestRam::kPage;
constexpr std::uint32_t kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                  IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
constexpr std::uint32_t kDepth = 7;
constexpr RingShape kFrames{kDepth, sizeof(cnuas_frame)}, kEvents{kDepth, sizeof(cnuas_event)};

// What is in each page of RAM. The buffer is last, so that a small slip leaves RAM.
enum Page : std::uint64_t {
  kCommands,
  kLists,
  kTransmit,
  kReceive,
  kAsync,
  kNotices,
  kCq,
  kSends,
  kReceives,
  kSpare
};
constexpr std::uint64_t kBuffer = GuestRam::kBytes - 1024;

class Driver {
 public:
  Driver(const GuestRam& ram, pci::Device& device, const Nic& nic, Input& input)
      : ram_(ram), device_(device) {
    const Gid gid = Gid::from_parts(kLinkLocalPrefix, nic.port().guid());
    std::ranges::copy(gid.bytes, path_.dgid);
    std::ranges::copy(nic.config().mac.bytes, path_.dmac);
    must_run({.opcode = CNUAS_CMD_START_RDMA, .rings = {ring(kAsync, kEvents), ring(kNotices, kEvents)}});
    if (nic.port().link_layer() == LinkLayer::kEthernet) {
      must_run({.opcode = CNUAS_CMD_START_NET, .rings = {ring(kTransmit, kFrames), ring(kReceive, kFrames)}});
      cnuas_command set_gid{.opcode = CNUAS_CMD_SET_GID};
      std::ranges::copy(gid.bytes, set_gid.group.gid);
      must_run(set_gid);
    }
    const std::uint32_t pd = must_run({.opcode = CNUAS_CMD_ALLOC_PD});
    const std::uint32_t key =
        must_run({.opcode = CNUAS_CMD_REGISTER_MR, .mr = {list_of({0, UINT64_MAX}), 0, pd, kRights}});
    const std::uint32_t fast = must_run({.opcode = CNUAS_CMD_ALLOC_FAST_MR, .mr = {{0, 4}, 0, pd}});
    const std::uint32_t window = must_run({.opcode = CNUAS_CMD_ALLOC_MW, .mw = {pd, IBV_MW_TYPE_2}});
    const std::uint32_t handle = must_run({.opcode = CNUAS_CMD_CREATE_AH, .ah = {pd, path_}});
    const std::uint32_t cq =
        must_run({.opcode = CNUAS_CMD_CREATE_CQ, .rings = {ring(kCq, RingShape::for_completions(kDepth))}});
    const std::uint32_t srq =
        must_run({.opcode = CNUAS_CMD_CREATE_SRQ, .srq = {ring(kSpare, receive_shape_), pd, 2}});
    type_ = input.pick({CNUAS_QP_RC, CNUAS_QP_RC, CNUAS_QP_UC, CNUAS_QP_UD});
    qp_ = must_run({.opcode = CNUAS_CMD_CREATE_QP,
                    .qp = {ring(kSends, send_shape_), ring(kReceives, receive_shape_), pd, cq, cq,
                           input.pick({0U, srq}), 2, 2, 32, type_, 0, 1}});
    for (const unsigned state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) must_run(modify_qp(state));
    names_ = {kBuffer, key, key, input.pick({fast, window}), handle, qp_};
    ram.at<cnuas_extent>(kBuffer) = {kBuffer, 1024};  // a fast registration's list
  }

  void misbehave(Input& input) {
    switch (input.below(12)) {
      case 0: return poke(device_, input);
      case 1: return input.spoil(ram_.from(kLists * kPage).first(lists_ * sizeof(cnuas_extent)));
      case 2: return driver_of(static_cast<Page>(kTransmit + input.below(8)), kEvents).spoil_header(input);
      case 3: return driver_of(input.pick({kAsync, kNotices, kCq}), kEvents).consume_all();
      case 4: {
        cnuas_frame frame{kBuffer, input.pick({1024U, 60U})};
        input.spoil(mutable_bytes_of(frame));
        driver_of(input.pick({kTransmit, kReceive}), kFrames).post(bytes_of(frame));
        return device_.write(CNUAS_BAR_REGISTERS, CNUAS_REG_TX_DOORBELL, 4, 1);
      }
      case 5: return driver_of(input.pick({kReceives, kSpare}), receive_shape_).post_receive(names_, input);
      case 6:
      case 7:
        driver_of(kSends, send_shape_).post_send(names_, input);
        return device_.write(CNUAS_BAR_DOORBELL, 0, 4, qp_);
      default: run(any_command(input));
    }
  }

 private:
  // One that has worked, or its opcode's neighbour on the object that it made.
  cnuas_command any_command(Input& input) {
    cnuas_command command = input.pick_from(sound_);
    switch (input.below(6)) {
      case 0: break;
      case 1: command = modify_qp(input.below(IBV_QPS_ERR + 1)); break;
      case 2: command.opcode = input.below(CNUAS_CMD_DETACH_GROUP + 2); break;
      case 3:
        command = {.opcode = CNUAS_CMD_LOCAL_MAD};
        std::ranges::copy(make_request(input).bytes, command.mad);
        break;
      case 4:
        command = {.opcode = CNUAS_CMD_ATTACH_GROUP + input.below(2),
                   .number = qp_,
                   .group = {{0xFF, 0x12}, 0xC000}};
        break;
      default: command.opcode += 1 + input.below(4);
    }
    input.spoil(mutable_bytes_of(command).first(offsetof(cnuas_command, qp) + sizeof command.qp));
    return command;
  }

  cnuas_command modify_qp(unsigned state) const {
    return {.opcode = CNUAS_CMD_MODIFY_QP,
            .number = qp_,
            .qp_attr = {.mask = mask_for(type_, state),
                        .dest_qp_num = qp_,
                        .qp_access_flags = kRights,
                        .path = path_,
                        .qp_state = static_cast<std::uint8_t>(state),
                        .path_mtu = IBV_MTU_256,
                        .max_rd_atomic = 2,
                        .max_dest_rd_atomic = 2,
                        .port_num = 1,
                        .timeout = 14}};
  }

  cnuas_command run(cnuas_command command) {
    for (const auto half : {CNUAS_REG_CMD_BASE_LOW, CNUAS_REG_CMD_BASE_HIGH})
      device_.write(CNUAS_BAR_REGISTERS, half, 4, 0);
    const std::uint64_t slot = device_.read(CNUAS_BAR_REGISTERS, CNUAS_REG_CMD_CONSUMER, 4);
    auto& place = ram_.at<cnuas_command>(slot * sizeof command);
    command.status = CNUAS_CMD_PENDING;
    place = command;
    device_.write(CNUAS_BAR_REGISTERS, CNUAS_REG_CMD_PRODUCER, 4, slot + 1);
    CNUAS_CHECK(place.status != CNUAS_CMD_PENDING);
    return place;
  }

  std::uint32_t must_run(const cnuas_command& command) {
    CNUAS_CHECK(sound_.emplace_back(run(command)).status == 0);
    return sound_.back().number;
  }

  cnuas_extents list_of(cnuas_extent extent) {
    const std::uint64_t address = kLists * kPage + lists_++ * sizeof extent;
    ram_.at<cnuas_extent>(address) = extent;
    return {address, 1};
  }
  cnuas_ring_spec ring(Page page, RingShape shape) {
    return {list_of({page * kPage, kPage}), shape.depth, shape.slot_size};
  }
  RingDriver driver_of(Page page, RingShape shape) const { return {ram_.from(page * kPage), shape}; }

  const GuestRam& ram_;
  pci::Device& device_;
  const RingShape send_shape_ = RingShape::for_sends(kDepth, 2, 32);
  const RingShape receive_shape_ = RingShape::for_receives(kDepth, 2);
  cnuas_path path_{.dlid = LoneAdapter::kLid, .is_global = 1, .port = 1};
  std::vector<cnuas_command> sound_;
  std::size_t lists_ = 0;
  std::uint8_t type_ = 0;
  std::uint32_t qp_ = 0;
  Names names_;
};

}  // namespace

void drive_vnic(Input& input) {
  const GuestRam ram;
  Scheduler scheduler;
  LoneAdapter adapter(scheduler, choose_link_layer(input));
  std::optional<subnet::ManagedNode> node;
  function::Agents agents;
  if (adapter.nic.port().link_layer() == LinkLayer::kInfiniBand) {
    node.emplace(scheduler, adapter.nic);
    agents = {[&](MutableBytes mad) { return node->answer_locally(mad); },
              [&](bool present) { node->agent().set_manager_present(present); }};
  }
  pci::Device device([&](pci::Bus& bus) { return function::make_vnic(scheduler, adapter.nic, bus, agents); },
                     [](const pci::Msix::Message&) { return true; });
  ram.hand_to(device);
  Driver driver(ram, device, adapter.nic, input);
  while (input.has_step()) {
    driver.misbehave(input);
    if (input.one_in(8)) adapter.far_end.send(Frame(Bytes(ram.from(kBuffer))));
    let_time_pass(scheduler, input);
  }
  device.reset();
  CNUAS_CHECK(adapter.resources() == 0);
}

}  // namespace cnuas::fuzz
