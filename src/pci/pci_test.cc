#include <gmock/gmock.h>
#include <linux/pci_regs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "pci/device.h"
#include "pci/transport.h"

namespace cnuas::pci {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::uint64_t kPage = GuestMemory::kPageSize;

os::Fd make_ram(std::uint64_t size) {
  os::Fd file(memfd_create("ram", MFD_CLOEXEC));
  os::checked(ftruncate(file.get(), static_cast<off_t>(size)), "size the RAM");
  return file;
}

// Reads give the offset, and a write raises the vector written.
struct Bell final : Function {
  Bell(Bus& its_bus, int& its_resets) : bus(its_bus), resets(its_resets) {}
  Identity identity() const override { return {.vendor = 1, .device = 2, .bar_sizes = {8192}, .vectors = 2}; }
  std::uint64_t read(unsigned, std::uint32_t offset, unsigned) override { return offset; }
  void write(unsigned, std::uint32_t, unsigned, std::uint64_t value) override { bus.interrupt(value % 2); }
  void reset() override { ++resets; }

  Bus& bus;
  int& resets;
};

TEST(GuestMemory, GivesOnlyWhatWasHandedOver) {
  const os::Fd file = make_ram(4 * kPage);
  GuestMemory memory;
  EXPECT_FALSE(memory.add({0, 4 * kPage}, file.get(), kPage));
  ASSERT_TRUE(memory.add({8 * kPage, 2 * kPage}, file.get(), kPage));
  EXPECT_EQ(memory.prefix({9 * kPage, UINT64_MAX}).size(), kPage);
  EXPECT_THAT(memory.prefix({8 * kPage - 1, 2}), IsEmpty());
  EXPECT_FALSE(memory.write(10 * kPage - 4, bytes_of(std::uint64_t{1})));
  memory.remove({9 * kPage, 1});
  EXPECT_THAT(memory.prefix({8 * kPage, 1}), IsEmpty());
}

TEST(GuestMemory, LaysScatteredPagesEndToEndAndKeepsThem) {
  View view;
  {
    GuestMemory memory;
    ASSERT_TRUE(memory.add({0, 4 * kPage}, make_ram(4 * kPage).get(), 0));
    EXPECT_THAT(memory.view(std::array{Range{0, kPage}, Range{4 * kPage, kPage}}).bytes, IsEmpty());
    EXPECT_THAT(memory.view(std::array{Range{8, kPage}}).bytes, IsEmpty());
    view = memory.view(std::array{Range{3 * kPage, kPage}, Range{kPage, kPage}});
    memory.write(4 * kPage - 1, bytes_of('a'));
    memory.write(kPage, bytes_of('b'));
  }
  EXPECT_THAT(view.bytes.subspan(kPage - 1, 2), ElementsAre('a', 'b'));
}

TEST(Device, SizesAndDecodesItsBars) {
  int resets = 0;
  Device device([&](Bus& bus) { return std::make_unique<Bell>(bus, resets); }, [](auto&) { return true; });
  device.write_config(PCI_BASE_ADDRESS_0, 4, 0xFFFF'FFFF);
  EXPECT_EQ(device.config().read(PCI_BASE_ADDRESS_0, 4), 0xFFFF'E000);
  EXPECT_FALSE(device.config().locate(0xFFFF'E010));
  device.write_config(PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
  EXPECT_EQ(device.config().locate(0xFFFF'E010).value().offset, 0x10);
  EXPECT_EQ(device.read(0, 8188, 4), 8188);
  EXPECT_EQ(device.read(0, 8188, 8), UINT64_MAX);

  device.write_config(PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
  EXPECT_EQ(resets, 1);
}

TEST(Device, KeepsAMaskedInterruptPending) {
  int resets = 0;
  std::vector<std::uint32_t> sent;
  Device device([&](Bus& bus) { return std::make_unique<Bell>(bus, resets); },
                [&](const Msix::Message& message) {
                  if (!message.masked) sent.push_back(message.data);
                  return !message.masked;
                });
  device.write(1, PCI_MSIX_ENTRY_SIZE + PCI_MSIX_ENTRY_DATA, 4, 77);
  device.write(0, 0, 4, 1);
  EXPECT_EQ(device.read(1, Msix::kPendingOffset, 8), 2);
  EXPECT_THAT(sent, IsEmpty());
  device.write(1, PCI_MSIX_ENTRY_SIZE + PCI_MSIX_ENTRY_VECTOR_CTRL, 4, 0);
  EXPECT_THAT(sent, ElementsAre(77));
  EXPECT_EQ(device.read(1, Msix::kPendingOffset, 8), 0);
}

// Well-framed messages of any command, with bodies of mostly small numbers.
std::vector<std::uint32_t> random_message(Transport transport, RandomStream& random) {
  std::vector<std::uint32_t> words(4 + random.below(12));
  for (std::uint32_t& word : words) word = static_cast<std::uint32_t>(random.next() >> random.below(4) * 20);
  for (std::uint32_t& word : words) word = random.chance(0.7) ? word % 9 : word;
  const auto size = static_cast<std::uint32_t>(4 * words.size());
  const auto command = static_cast<std::uint32_t>(random.below(15));
  std::ranges::copy(transport == Transport::kProxy ? std::array{command, 0U, size - 16, 0U}
                                                   : std::array{command << 16, size, 0U, 0U},
                    words.begin());
  return words;
}

TEST(Transports, AnswerAfterRandomMessages) {
  for (const Transport transport : {Transport::kProxy, Transport::kVfioUser}) {
    os::EventLoop loop;
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
    int resets = 0;
    const Attachment served = serve(loop, {transport, std::move(ends.first)},
                                    [&](Bus& bus) { return std::make_unique<Bell>(bus, resets); });
    const os::Fd ram = make_ram(kPage);
    Timer stop(loop.scheduler(), [&] { loop.stop(); });
    std::array<std::uint32_t, 2048> reply{};
    const auto ask = [&](const std::vector<std::uint32_t>& words, std::size_t descriptors) {
      os::send_with_fds(ends.second.get(),
                        {reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size()},
                        std::vector(descriptors, ram.get()));
      stop.arm_at_once();
      loop.run();
      return recv(ends.second.get(), reply.data(), sizeof reply, MSG_DONTWAIT) / 4;
    };

    RandomStream random(1);
    for (int round = 0; round < 5000; ++round) ask(random_message(transport, random), random.below(3));
    // The first word of configuration space.
    const bool proxy = transport == Transport::kProxy;
    const ssize_t words = ask(
        proxy ? std::vector{3U, 0U, 12U, 0U, 0U, 0U, 4U} : std::vector{9U << 16, 32U, 0U, 0U, 0U, 0U, 7U, 4U},
        0);
    ASSERT_GT(words, 4);
    EXPECT_EQ(reply[words - (proxy ? 2 : 1)], 0x0002'0001);
  }
}

}  // namespace
}  // namespace cnuas::pci
