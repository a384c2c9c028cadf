// Modbus RTU: spoiled requests to the firmware's core, and spoiled traffic on a segment with the lab's
// master.
#include <cmath>

#include "manage/shelf/monitor.h"
#include "shelf/bbu.h"
#include "shelf/psu.h"
#include "shelf/server.h"
#include "target.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace manage::modbus;
using namespace manage::shelf;

constexpr Inputs kUsual{.load_watts = 9000, .mains_volts = 230, .psus_sharing = 6, .bbus_sharing = 6};

// A frame with its CRC, which is mostly made right again afterwards.
void damage(Buffer& frame, Input& input) {
  input.spoil_with_length(frame);
  if (frame.size() >= kShortestFrame && !input.one_in(8)) seal(frame.data(), frame.size() - kCrcSize);
}

Buffer any_request(std::uint8_t address, Input& input) {
  Buffer frame{input.one_in(8) ? kBroadcast : address,
               input.pick({kReadHoldingRegisters, kWriteSingleRegister, kWriteMultipleRegisters}),
               0,
               0,
               0,
               0};
  // The registers that can be written lie together.
  const std::uint32_t first_setting = address == kFirstPsuAddress ? +psu::kPowerCycleTime : +bbu::kBaudCode;
  put_word(&frame[2], static_cast<std::uint16_t>(input.one_in(2) ? input.below(bbu::kEnd)
                                                                 : first_setting + input.below(26)));
  put_word(&frame[4], static_cast<std::uint16_t>(input.odd_number()));
  if (frame[1] == kWriteMultipleRegisters) {
    frame.push_back(static_cast<std::uint8_t>(2 * frame[5]));
    frame.resize(frame.size() + frame.back());
    input.spoil(MutableBytes(frame).subspan(7));
  }
  frame.resize(frame.size() + kCrcSize);
  damage(frame, input);
  return frame;
}

template <typename Kind, std::uint8_t Address>
struct Node {
  Node() { module.step(0, kUsual); }

  // Gives the last reply, and checks each.
  Buffer hear(Bytes bytes, std::uint32_t silence) {
    Buffer reply;
    const auto take = [&](std::size_t size) {
      if (size == 0) return;
      reply.assign(server.reply(), server.reply() + size);
      CNUAS_CHECK(is_sealed(reply.data(), size) && size == reply_size(reply.data(), size) &&
                  reply[0] == Address);
    };
    for (const std::uint8_t byte : bytes) take(server.receive(byte));
    take(server.pass_silence(silence));
    return reply;
  }

  Kind module{Straps{.address = Address}};
  firmware::Server server{Address, module};
};

template <typename Kind, std::uint8_t Address>
void damage_requests(Input& input) {
  Node<Kind, Address> node;
  Inputs inputs = kUsual;
  while (input.has_step()) {
    if (input.one_in(4)) {
      input.spoil(mutable_bytes_of(inputs));
      node.module.step(input.pick({250U, 0U, 60'000U}), inputs);
    } else {
      node.hear(any_request(Address, input), input.pick({10U, 0U, 500U}));
    }
  }
  // Whatever it has heard, after a silence it answers again.
  node.hear({}, firmware::Server::kPatienceMilliseconds);
  Buffer request{Address, kReadHoldingRegisters, 0, 0, 0, 1, 0, 0};
  seal(request.data(), request.size() - kCrcSize);
  CNUAS_CHECK(node.hear(request, 0).size() == 7);
}

void damage_segment(Input& input) {
  Scheduler scheduler;
  Segment segment(scheduler);
  Node<firmware::Psu, kFirstPsuAddress> psu;
  Node<firmware::Bbu, kFirstBbuAddress> bbu;
  // A real node answers later than it hears, from another process.
  std::vector<std::pair<std::uint8_t, Buffer>> replies;
  Timer answering(scheduler, [&] {
    for (auto& [address, reply] : std::exchange(replies, {})) {
      if (!reply.empty()) damage(reply, input);
      segment.send_from_node(address, reply);
    }
  });
  const auto attach = [&](std::uint8_t address, auto& node) {
    segment.attach_node(address, [&, address](Bytes request) {
      replies.emplace_back(address, node.hear(request, firmware::Server::kPatienceMilliseconds));
      answering.arm_after(1ms);
    });
  };
  attach(kFirstPsuAddress, psu);
  attach(kFirstBbuAddress, bbu);
  Monitor monitor(scheduler, segment);
  monitor.start();
  std::optional<Segment::Master> tool;

  while (input.has_step()) {
    if (!tool || input.one_in(16)) tool.emplace(segment, [](Bytes) {});
    const std::uint8_t address = input.pick({kFirstPsuAddress, kFirstBbuAddress});
    switch (input.below(4)) {
      case 0: monitor.refresh(); break;
      case 1: segment.send_from_node(address, input.bytes(input.below(8))); break;
      default: tool->send(any_request(address, input));
    }
    let_time_pass(scheduler, input);
    for (const std::optional<Reading>& reading : monitor.readings())
      CNUAS_CHECK(!reading ||
                  std::ranges::all_of(reading->values, [](double value) { return std::isfinite(value); }));
  }
  shelf_values(monitor.readings());
  CNUAS_CHECK(!tool || scheduler.run_until([&] { return !tool->busy(); }, 60s));
}

void run(Input& input) {
  input.pick({damage_requests<firmware::Psu, kFirstPsuAddress>,
              damage_requests<firmware::Bbu, kFirstBbuAddress>, damage_segment})(input);
}

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
