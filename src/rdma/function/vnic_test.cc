#include "rdma/function/vnic.h"

#include <cnuas_vnic.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "os/fd.h"
#include "rdma/nic/rxe_rings.h"

namespace cnuas::rdma::function {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kPage = pci::GuestMemory::kPageSize;
constexpr std::uint64_t kRamSize = 128 * kPage;
constexpr std::uint64_t kMargin = 16 * kPage;
constexpr std::uint64_t kListAddress = kPage;
constexpr std::uint64_t kBufferAddress = 64 * kPage;
// In a work queue entry.
constexpr std::size_t kOpcodeAt = 12, kFlagsAt = 16, kRemoteAt = 24, kKeyAt = 32, kCountAt = 196,
                      kBuffersAt = 208;

// A driver of sorts. Its RAM is the middle of a file whose margins must stay zero.
struct Guest final : pci::Bus {
  Guest() {
    os::checked(ftruncate(file.get(), kRamSize + 2 * kMargin), "size the RAM");
    ram.add({0, kRamSize}, file.get(), kMargin);
    nic.port().cable().plug_into(far_end);
  }

  const pci::GuestMemory& memory() const override { return ram; }
  void interrupt(std::uint16_t vector) override { ++interrupts.at(vector); }

  template <typename Plain>
  Plain& at(std::uint64_t address) {
    return *reinterpret_cast<Plain*>(ram.prefix({address, sizeof(Plain)}).data());
  }

  cnuas_command run(const cnuas_command& command) {
    const std::uint64_t slot = vnic->read(CNUAS_BAR_REGISTERS, CNUAS_REG_CMD_CONSUMER, 4);
    at<cnuas_command>(slot * sizeof command) = command;
    vnic->write(CNUAS_BAR_REGISTERS, CNUAS_REG_CMD_PRODUCER, 4, slot + 1);
    return at<cnuas_command>(slot * sizeof command);
  }

  std::uint32_t must_run(const cnuas_command& command) {
    const cnuas_command answer = run(command);
    EXPECT_EQ(answer.status, 0) << nic.mishaps().back().what;
    log.push_back(command);
    return answer.number;
  }

  cnuas_extents list_of(cnuas_extent extent) {
    const std::uint64_t address = kListAddress + lists++ * sizeof extent;
    at<cnuas_extent>(address) = extent;
    return {address, 1};
  }

  cnuas_ring_spec ring(std::uint64_t page, RingShape shape) {
    return {list_of({page * kPage, kPage}), shape.depth, shape.slot_size};
  }

  // One RC queue pair, connected to itself, with all of RAM registered.
  void set_up() {
    must_run({.opcode = CNUAS_CMD_START_NET, .rings = {ring(2, {7, 16}), ring(3, {7, 16})}});
    must_run({.opcode = CNUAS_CMD_START_RDMA, .rings = {ring(4, {7, 8}), ring(kEventPage, {7, 8})}});
    must_run({.opcode = CNUAS_CMD_SET_GID, .group = {.gid = {0xFE, 0x80}}});
    const std::uint32_t pd = must_run({.opcode = CNUAS_CMD_ALLOC_PD});
    const std::uint32_t rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    key = must_run({.opcode = CNUAS_CMD_REGISTER_MR, .mr = {list_of({0, UINT64_MAX}), 0, pd, rights}});
    must_run({.opcode = CNUAS_CMD_ALLOC_FAST_MR, .mr = {{0, 4}, 0, pd}});
    const std::uint32_t cq =
        must_run({.opcode = CNUAS_CMD_CREATE_CQ, .rings = {ring(kCqPage, RingShape::for_completions(31))}});
    qp =
        must_run({.opcode = CNUAS_CMD_CREATE_QP,
                  .qp = {ring(kSendPage, RingShape::for_sends(7, 1, 0)),
                         ring(8, RingShape::for_receives(7, 1)), pd, cq, cq, 0, 1, 1, 0, CNUAS_QP_RC, 0, 1}});
    cnuas_qp_attr attributes{.dest_qp_num = qp,
                             .qp_access_flags = rights,
                             .path = {.dgid = {0xFE, 0x80}, .dmac = {2}, .is_global = 1, .port = 1},
                             .path_mtu = IBV_MTU_1024,
                             .port_num = 1};
    for (const std::uint32_t mask :
         {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
              IBV_QP_MIN_RNR_TIMER,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC}) {
      attributes.mask = mask | IBV_QP_STATE;
      ++attributes.qp_state;
      must_run({.opcode = CNUAS_CMD_MODIFY_QP, .number = qp, .qp_attr = attributes});
    }
  }

  cnuas_ring_header& header(std::uint64_t page) { return at<cnuas_ring_header>(page * kPage); }

  void post(std::uint32_t opcode, std::uint64_t from, std::uint64_t to, std::uint32_t length,
            Duration then = 1ms) {
    const std::uint64_t slot =
        kSendPage * kPage + sizeof(cnuas_ring_header) + header(kSendPage).producer++ % 8 * 256;
    at<std::uint32_t>(slot + kOpcodeAt) = opcode;
    at<std::uint32_t>(slot + kFlagsAt) = IBV_SEND_SIGNALED;
    at<std::uint64_t>(slot + kRemoteAt) = to;
    at<std::uint32_t>(slot + kKeyAt) = key;
    at<std::uint32_t>(slot + kCountAt) = 1;
    at<ibv_sge>(slot + kBuffersAt) = {from, length, key};
    if (header(kSendPage).doorbell_wanted != 0) vnic->write(CNUAS_BAR_DOORBELL, 0, 4, qp);
    scheduler.run_for(then);
  }

  ibv_wc_status status_of(std::size_t completion) {
    return at<ibv_wc>(kCqPage * kPage + sizeof(cnuas_ring_header) + completion * 64).status;
  }

  bool margins_are_untouched() const {
    std::vector<char> before(kMargin, 1), after(kMargin, 1);
    os::checked(pread(file.get(), before.data(), kMargin, 0), "read a margin");
    os::checked(pread(file.get(), after.data(), kMargin, kMargin + kRamSize), "read a margin");
    return before == std::vector<char>(kMargin) && after == before;
  }

  static constexpr std::uint64_t kEventPage = 5, kCqPage = 6, kSendPage = 7;

  os::Fd file{memfd_create("ram", MFD_CLOEXEC)};
  pci::GuestMemory ram;
  std::array<int, CNUAS_VECTORS> interrupts{};
  Scheduler scheduler;
  Nic nic{scheduler, {.mac = {{2}}}};
  Port far_end{scheduler, [](std::vector<Frame>&) {}};
  std::unique_ptr<pci::Function> vnic = make_vnic(scheduler, nic, *this, {});
  std::vector<cnuas_command> log;
  std::uint32_t lists = 0, key = 0, qp = 0;
};

TEST(Vnic, CarriesAWriteAndInterruptsOncePerArming) {
  Guest guest;
  guest.set_up();
  guest.at<std::uint64_t>(kBufferAddress) = 0x1234;
  ++guest.header(Guest::kCqPage).arm_any;
  ++guest.header(Guest::kEventPage).arm_any;
  for (int write = 0; write < 2; ++write)
    guest.post(IBV_WR_RDMA_WRITE, kBufferAddress, kBufferAddress + 64, 8);
  EXPECT_EQ(guest.at<std::uint64_t>(kBufferAddress + 64), 0x1234);
  EXPECT_EQ(guest.header(Guest::kCqPage).producer, 2);
  EXPECT_EQ(guest.header(Guest::kEventPage).producer, 1);
  EXPECT_EQ(guest.interrupts[CNUAS_VECTOR_COMPLETION], 1);
  EXPECT_EQ(guest.header(Guest::kSendPage).doorbell_wanted, 1);
}

TEST(Vnic, FindsTheRequestAfterALongOneWithoutADoorbell) {
  Guest guest;
  guest.set_up();
  guest.post(IBV_WR_RDMA_WRITE, kBufferAddress, kBufferAddress + 0x10000, 0x8000, 10us);
  ASSERT_EQ(guest.header(Guest::kSendPage).doorbell_wanted, 0);
  guest.post(IBV_WR_RDMA_WRITE, kBufferAddress, kBufferAddress + 64, 8);
  EXPECT_EQ(guest.header(Guest::kCqPage).producer, 2);
  EXPECT_EQ(guest.header(Guest::kSendPage).doorbell_wanted, 1);
}

TEST(Vnic, FailsAWriteThatRunsOffTheEndOfRam) {
  Guest guest;
  guest.set_up();
  std::ranges::fill(guest.ram.prefix({kBufferAddress, kPage}), 0xFF);
  guest.post(IBV_WR_RDMA_WRITE, kBufferAddress, kRamSize - 8, 2000);
  EXPECT_NE(guest.status_of(0), IBV_WC_SUCCESS);
  EXPECT_TRUE(guest.margins_are_untouched());
}

// Wholly random input would be refused at the first check, so it starts from what works and spoils that.
void misbehave(Guest& guest, RandomStream& random) {
  const auto odd = [&] {
    const std::array<std::uint64_t, 5> kinds{random.below(8), random.below(kRamSize + kMargin),
                                             kRamSize - random.below(64), 0 - random.below(kMargin),
                                             random.next()};
    return kinds[random.below(kinds.size())];
  };
  cnuas_command command = guest.log[random.below(guest.log.size())];
  switch (random.below(7)) {
    case 0:
      return guest.vnic->write(random.below(2) != 0, static_cast<std::uint32_t>(4 * (random.below(16) | 4)),
                               4, odd());
    case 1: guest.at<std::uint64_t>(random.below(9) * kPage + 8 * random.below(96)) = odd(); break;
    case 2:
      return guest.post(
          static_cast<std::uint32_t>(random.chance(0.2) ? CNUAS_OPCODE_REGISTER : random.below(16)), odd(),
          odd(), static_cast<std::uint32_t>(odd() % 20000));
    case 3: guest.far_end.send(Frame(guest.ram.prefix({0, 60 + random.below(1000)}))); break;
    case 4:
      command.opcode = static_cast<std::uint32_t>(random.below(CNUAS_CMD_DETACH_GROUP + 3));
      [[fallthrough]];
    default:
      if (random.chance(0.3))
        command.number = static_cast<std::uint32_t>(random.below(3)) << random.below(2) * 8;
      if (random.chance(0.7))
        std::ranges::copy(bytes_of(static_cast<std::uint32_t>(odd())), command.mad + 4 * random.below(22));
      for (const auto half : {CNUAS_REG_CMD_BASE_LOW, CNUAS_REG_CMD_BASE_HIGH})
        guest.vnic->write(0, half, 4, 0);
      guest.run(command);
  }
  guest.vnic->write(CNUAS_BAR_REGISTERS, CNUAS_REG_TX_DOORBELL, 4, 1);
  guest.scheduler.run_for(1ms);
}

TEST(Vnic, RandomInputStaysInsideTheGuestAndIsUndoneByAReset) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Guest guest;
    guest.set_up();
    RandomStream random(seed);
    for (int step = 0; step < 200; ++step) misbehave(guest, random);
    guest.vnic->write(CNUAS_BAR_REGISTERS, CNUAS_REG_RESET, 4, 1);
    const ResourceCounts left = guest.nic.resource_counts();
    ASSERT_EQ(left.pds + left.memory_keys + left.cqs + left.srqs + left.qps + left.address_handles, 0)
        << seed;
    ASSERT_TRUE(guest.margins_are_untouched()) << seed;
  }
}

}  // namespace
}  // namespace cnuas::rdma::function
