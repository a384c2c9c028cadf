// CnuasLink frames: into the switch from several lanes, and between two endpoints.
#include <list>

#include "gpu/link/endpoint.h"
#include "gpu/link/switch.h"
#include "target.h"

namespace cnuas::fuzz {
namespace {

using namespace gpu::link;

Buffer joined(std::initializer_list<Bytes> parts) {
  Buffer whole;
  for (const Bytes part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

// The members of a collective must agree, so these change only now and then.
struct Terms {
  FrameType type = FrameType::kReduce;
  Contribution contribution{.members = 2};
  std::size_t data_bytes = 8;
};

Terms any_terms(Input& input) {
  return {static_cast<FrameType>(1 + input.below(7)),
          {input.below(2), input.below(2), input.pick<std::uint16_t>({2, 1, 3}), 0,
           static_cast<Element>(input.below(10)), static_cast<Reduction>(input.below(4))},
          input.pick<std::size_t>({8, 8, 8, 0, 3, 200, 200, kMaxPayloadBytes - Contribution::kBytes})};
}

Buffer any_frame(Terms& terms, Input& input) {
  if (input.one_in(3)) terms = any_terms(input);
  terms.contribution.index =
      static_cast<std::uint16_t>((terms.contribution.index + 1) % terms.contribution.members);
  const auto source = input.pick<GpuId>({0, 1, 2, kBroadcast});
  const auto destination = input.pick<GpuId>({kTheSwitch, kTheSwitch, kTheSwitch, 0, 1, kBroadcast});
  Buffer data(terms.data_bytes);
  std::ranges::copy(input.bytes(std::min<std::size_t>(data.size(), 8)), data.begin());
  Buffer frame =
      joined({header_of(terms.type, source, destination, Contribution::kBytes + data.size()).bytes(),
              terms.contribution.fields().bytes(), data});
  input.spoil(MutableBytes(frame).first(kHeaderBytes + Contribution::kBytes));
  if (input.one_in(16)) frame.resize(input.below(frame.size() + 2));
  return frame;
}

void drain(Switch& device, Switch::Lane& lane) {
  for (Frame frame; lane.next() != nullptr; device.pop(lane))
    CNUAS_CHECK(parse_frame(lane.next()->bytes(), frame) == Flaw::kNone);
}

void damage_switch(Input& input) {
  Switch device({.gpu_ports = 2});
  std::vector<Switch::Lane*> lanes;
  Terms terms;
  for (const std::size_t port : {0, 1, 1, 2, 3}) lanes.push_back(device.attach(port, [] {}));
  while (input.has_step()) {
    Switch::Lane*& lane = input.pick_from(lanes);
    const std::size_t port = lane->port();
    switch (input.below(8)) {
      case 0: drain(device, *lane); break;
      case 1: device.set_enabled(port, !input.one_in(2)); break;
      case 2:
        device.detach(*lane);
        lane = device.attach(port, [] {});
        break;
      default:
        const Packet packet = Packet::make(any_frame(terms, input));
        for (int times = input.one_in(16) ? 40 : 1; times > 0 && !lane->paused(); --times)
          device.receive(*lane, packet);
    }
  }
  for (Switch::Lane* lane : lanes) drain(device, *lane);
  // With every queue empty, and too few steps to leave many collectives waiting, nobody has cause to wait.
  for (Switch::Lane* lane : lanes) CNUAS_CHECK(!lane->paused());
  for (Switch::Lane* lane : lanes) device.detach(*lane);
  CNUAS_CHECK(device.fdb().empty());
}

// Delivers an endpoint's frames to itself, spoiled. Buffers are exact, so AddressSanitizer guards them.
class Mirror final : public Carrier {
 public:
  explicit Mirror(Input& input) : input_(input) {}

  bool try_send(GpuId to, FrameType type, Bytes fields, Bytes data) override {
    Buffer payload = joined({fields, data});
    input_.spoil_with_length(payload);
    if (input_.one_in(16)) type = static_cast<FrameType>(input_.below(8));
    waiting_.push_back(joined({header_of(type, to, to, payload.size()).bytes(), payload}));
    return true;
  }

  bool poll(const Receiver& receive) override {
    for (const Buffer& bytes : std::exchange(waiting_, {})) {
      const Buffer exact(bytes.begin(), bytes.end());
      if (Frame frame; parse_frame(exact, frame) == Flaw::kNone) receive(frame);
    }
    return true;
  }

  void prepare(Sleep&) override {}

 private:
  Input& input_;
  std::vector<Buffer> waiting_;
};

void damage_endpoint(Input& input) {
  Buffer memory(64);
  Mirror mirror(input);
  Endpoint endpoint(mirror, [&](std::uint64_t address, std::uint64_t bytes) {
    return address <= memory.size() && bytes <= memory.size() - address ? memory.data() + address : nullptr;
  });
  std::list<Buffer> buffers;
  std::size_t unfinished = 0;
  while (input.has_step()) {
    const auto peer = input.pick<GpuId>({1, 2});
    const std::uint64_t address = 4 * input.below(17);
    const Atomic atomic{static_cast<Atomic::Kind>(input.below(7)), input.pick<std::uint8_t>({8, 4}), 1};
    switch (input.below(6)) {
      case 0: endpoint.write(peer, address, buffers.emplace_back(input.below(16)), unfinished); break;
      case 1: endpoint.read(peer, address, buffers.emplace_back(input.below(16)), unfinished); break;
      case 2:
        endpoint.apply(peer, address, atomic, buffers.emplace_back(atomic.bytes * input.below(2)),
                       unfinished);
        break;
      case 3: endpoint.ring(peer, address, 1, unfinished); break;
      case 4: endpoint.take_ring(peer, address); break;
      default: succeeds<Failure>([&] { endpoint.receive_some(); });
    }
    endpoint.send_some();
    CNUAS_CHECK(unfinished <= buffers.size());
  }
}

void run(Input& input) { input.pick({damage_switch, damage_endpoint})(input); }

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
