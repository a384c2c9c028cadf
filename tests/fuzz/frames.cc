// Frames: damaged on their way through a switch between two queue pairs, and read from capture files.
#include <sys/mman.h>
#include <unistd.h>

#include "fabric.h"
#include "guarded_memory.h"
#include "os/fd.h"
#include "rdma/capture/dissect.h"
#include "rdma/capture/pcap_format.h"
#include "rdma/wire/congestion.h"
#include "rdma/wire/neighbour.h"
#include "tamperer.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace rdma;

// What parses must emit to a frame that says the same, and the decoder must agree about the ICRC.
void check_codecs(Bytes frame, LinkLayer link_layer) {
  Packet packet, again;
  const ParseResult result = parse(frame, link_layer, packet);
  const std::optional<Dissection> shown = dissect({.link_layer = link_layer, .bytes = frame});
  if (result == ParseResult::kBadIcrc) CNUAS_CHECK(shown && shown->icrc == Dissection::Icrc::kBad);
  if (result != ParseResult::kOk) return;
  CNUAS_CHECK(shown && shown->icrc == Dissection::Icrc::kOk);
  const Frame emitted = emit(packet);
  CNUAS_CHECK(parse(emitted.bytes(), link_layer, again) == ParseResult::kOk);
  CNUAS_CHECK(std::ranges::equal(again.payload, packet.payload) && again.bth.psn == packet.bth.psn);
  CNUAS_CHECK(bytes_in(emit(again)) == bytes_in(emitted));
}

void post_request(test::Node& node, Input& input) {
  const auto opcode = input.pick<std::uint32_t>(
      {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
       IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_SEND_WITH_INV});
  const bool atomic = opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  const std::uint32_t length = atomic ? 8 : input.pick({8U, 0U, 200U, 256U, 600U, 1024U});
  // At the very start or end of the region, where a small slip leaves it.
  const std::uint32_t place = GuardedMemory::kFirst + (input.one_in(2) ? GuardedMemory::kLength - length : 0);
  node.post(opcode, length, place, place);
}

Buffer make_other_ethernet(const test::Node& from, const test::Node& to, Input& input) {
  const MacAddress& mac = from.nic.config().mac;
  if (input.one_in(2))
    return bytes_in(emit_pause(mac, {input.byte(), {input.pick<std::uint16_t>({0, 100, 0xFFFF})}}));
  const std::uint32_t family = input.below(2);
  return bytes_in(emit(
      NeighbourMessage{input.pick({NeighbourMessage::Kind::kQuestion, NeighbourMessage::Kind::kAnswer}), mac,
                       from.nic.port().gids()[family], to.nic.config().mac, to.nic.port().gids()[family]}));
}

void damage_traffic(Input& input) {
  const test::Options options = choose_options(input);
  const bool ethernet = options.link_layer == LinkLayer::kEthernet;
  const Dcb congested{.rate = BitRate::mbps(100),
                      .pfc = only(0),
                      .pause = ByteSize::kib(1),
                      .ecn = only(0),
                      .ecn_min = ByteSize::kib(0),
                      .ecn_max = ByteSize::kib(1),
                      .dcqcn = true};
  Scheduler scheduler;
  test::Node a(scheduler, 1, options), b(scheduler, 2, options);
  const GuardedMemory memory_of_a(a), memory_of_b(b);
  Fabric fabric(scheduler, a.nic, b.nic, 1, ethernet && input.one_in(4) ? congested : Dcb{});
  fabric.bring_up();
  a.connect_to(b, options);
  b.connect_to(a, options);
  Tamperer tamperer(a.nic.port().cable(), options.link_layer, input);
  tamperer.on_damaged = [&](Bytes frame) { check_codecs(frame, options.link_layer); };

  std::size_t posted = 0;
  while (input.has_step()) {
    test::Node& node = input.one_in(2) ? b : a;
    const Direction from_node = &node == &a ? Direction::kSent : Direction::kReceived;
    switch (input.below(8)) {
      case 0:
      case 1:
        post_request(node, input);
        ++posted;
        continue;
      case 2: node.post_receive(1024, GuardedMemory::kFirst + GuardedMemory::kLength - 1024); continue;
      case 3: tamperer.aim(); continue;
      case 4: tamperer.replay(); break;
      case 5:
        if (ethernet) tamperer.inject(make_other_ethernet(node, &node == &a ? b : a, input), from_node);
        break;
      default: break;
    }
    let_time_pass(scheduler, input);
  }

  tamperer.hold_fire();
  const auto completed = [&] { return a.sent.entries.size() + b.sent.entries.size(); };
  CNUAS_CHECK(scheduler.run_until([&] { return completed() >= posted; }, 60s));
  CNUAS_CHECK(completed() == posted);
  CNUAS_CHECK(memory_of_a.is_untouched_outside() && memory_of_b.is_untouched_outside());
}

void read_capture(std::string_view contents) {
  const os::Fd file(memfd_create("capture", MFD_CLOEXEC));
  os::checked(write(file.get(), contents.data(), contents.size()), "write a capture");
  succeeds<InputError>([&] {
    CaptureReader reader(fmt::format("/proc/self/fd/{}", file.get()));
    while (std::optional<CapturedFrame> frame = reader.next()) {
      const Buffer exact(frame->bytes.begin(), frame->bytes.end());  // libpcap's buffer hides an overrun
      frame->bytes = exact;
      dissect(*frame);
    }
  });
}

constexpr char kCapture = 3;

void run(Input& input) {
  input.below(4) == kCapture ? read_capture(input.rest_as_text()) : damage_traffic(input);
}

std::string make_capture(LinkLayer link_layer, const Gid& address) {
  Buffer file{kCapture};
  append_pcap_header(file, link_layer);
  const Buffer payload(8);
  const Packet packet{.route = {.link_layer = link_layer, .grh = Grh{address, address}},
                      .bth = {Opcode::of(Transport::kRc, Operation::kWriteOnlyWithImmediate)},
                      .payload = payload};
  append_pcap_record(file, link_layer, {}, emit(packet).bytes());
  return {file.begin(), file.end()};
}

}  // namespace

Target target() {
  const Gid ipv6 = Gid::from_parts(kLinkLocalPrefix, 1);
  Target made{run,
              {make_capture(LinkLayer::kEthernet, Gid::from_ipv4(kNetwork)),
               make_capture(LinkLayer::kEthernet, ipv6), make_capture(LinkLayer::kInfiniBand, ipv6)}};
  // libpcap has no counters to guide the fuzzer to the other link types: raw IP, and Linux's two cooked ones.
  constexpr std::size_t kLinkTypeAt = 1 + 20;
  for (const std::uint16_t type : {101, 113, 276}) {
    std::string other = made.seeds.front();
    std::ranges::copy(bytes_of(type), &other[kLinkTypeAt]);
    made.seeds.push_back(other);
  }
  return made;
}

}  // namespace cnuas::fuzz
