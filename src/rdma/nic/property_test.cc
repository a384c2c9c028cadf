// Seeded random traffic, both ways at once, against a model of what each request must do.
#include "rdma/nic/rxe_rings.h"
#include "rdma/nic/test_bench.h"

namespace cnuas::rdma::test {
namespace {

// Each node's memory: bytes that never change, a counter, an area for overlapping writes, and then a place
// of its own for whatever each request brings.
constexpr std::uint64_t kSourceSize = 96 << 10;
constexpr std::uint64_t kCounter = kSourceSize;
constexpr std::uint64_t kWriteArea = kCounter + 8;
constexpr std::uint64_t kFirstFree = kWriteArea + kSourceSize;
constexpr std::size_t kMemorySize = 1 << 20;
constexpr int kRequests = 40;

struct Planned {
  SendRequest request;
  std::vector<std::uint8_t> data;  // what must arrive, wherever that is
  std::uint64_t landing = 0;
};

// One node's requests to the other.
class Workload {
 public:
  Workload(Node& from, Node& to, std::uint64_t& free_here, std::uint64_t& free_there, const Options& options,
           RandomStream& random)
      : from_(from),
        to_(to),
        counter_(to.memory->word_at(kCounter)),
        write_area_(to.memory->at(kWriteArea, kSourceSize)) {
    for (int i = 0; i < kRequests; ++i) plan(random, 128U << options.mtu, free_here, free_there);
  }

  bool post_some(RandomStream& random) {
    for (auto n = random.below(8); n > 0 && sends_posted_ < plan_.size(); --n) {
      from_.sends.posted.push_back(plan_[sends_posted_++].request);
      from_.nic.ring_doorbell(from_.qp);
    }
    // Often too late, so that RNR is part of the mix.
    for (auto n = random.below(4); n > 0 && receives_posted_ < receivers_.size(); --n) {
      const Planned& planned = plan_[receivers_[receives_posted_++]];
      to_.post_receive(static_cast<std::uint32_t>(planned.data.size()), planned.landing);
    }
    return sends_posted_ < plan_.size() || receives_posted_ < receivers_.size();
  }

  // False if the connection gave up, which it must have done in the right way.
  bool check() const {
    const std::vector<ibv_wc>& sent = from_.sent.entries;
    const auto done = static_cast<std::size_t>(std::ranges::count(sent, IBV_WC_SUCCESS, &ibv_wc::status));
    EXPECT_EQ(sent.size(), plan_.size());
    for (std::size_t i = 0; i < sent.size(); ++i) {
      EXPECT_EQ(sent[i].wr_id, i);
      EXPECT_EQ(sent[i].status, i < done    ? IBV_WC_SUCCESS
                                : i == done ? IBV_WC_RETRY_EXC_ERR
                                            : IBV_WC_WR_FLUSH_ERR);
      if (i < done && fetches(plan_[i])) {
        EXPECT_EQ(from_.memory->at(plan_[i].landing, plan_[i].data.size()), plan_[i].data) << "request " << i;
      }
    }
    check_receives(done);
    if (done != plan_.size()) return false;
    EXPECT_EQ(to_.memory->word_at(kCounter), counter_);
    EXPECT_TRUE(to_.memory->at(kWriteArea, kSourceSize) == write_area_);
    return true;
  }

 private:
  static bool fetches(const Planned& planned) {
    const std::uint32_t opcode = planned.request.opcode;
    return opcode >= IBV_WR_RDMA_READ && opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD;
  }

  void check_receives(std::size_t sends_done) const {
    const std::vector<ibv_wc>& received = to_.received.entries;
    for (std::size_t i = 0; i < receivers_.size(); ++i) {
      if (i >= received.size() || received[i].status == IBV_WC_WR_FLUSH_ERR) {
        EXPECT_GE(receivers_[i], sends_done) << "a request succeeded but never arrived";
        continue;
      }
      const Planned& planned = plan_[receivers_[i]];
      EXPECT_EQ(received[i].status, IBV_WC_SUCCESS);
      EXPECT_EQ(be32toh(received[i].imm_data), receivers_[i]);
      EXPECT_EQ(received[i].byte_len, planned.data.size());
      if (planned.request.opcode == IBV_WR_SEND_WITH_IMM) {
        EXPECT_TRUE(to_.memory->at(planned.landing, planned.data.size()) == planned.data);
      }
    }
  }

  void plan(RandomStream& random, std::uint32_t mtu, std::uint64_t& free_here, std::uint64_t& free_there) {
    constexpr std::uint32_t kOpcodes[] = {
        IBV_WR_SEND_WITH_IMM,        IBV_WR_RDMA_WRITE,         IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
        IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP, kAtomicWriteRequest};
    const std::uint32_t opcode = kOpcodes[random.below(std::size(kOpcodes))];
    // Within a byte of a multiple of the MTU, and once in a while more packets than the window holds.
    const std::uint64_t packets = mtu == 256 && random.chance(0.02) ? 300 : random.below(4);
    const bool atomic = opcode > IBV_WR_RDMA_READ;
    const auto length =
        atomic ? 8
               : static_cast<std::uint32_t>(std::max<std::uint64_t>(packets * mtu + random.below(3), 1) - 1);
    const std::uint64_t source = random.below(kSourceSize - length);

    Planned planned{.request = {.id = plan_.size(),
                                .opcode = opcode,
                                .flags = IBV_SEND_SIGNALED,
                                .immediate = static_cast<std::uint32_t>(plan_.size()),
                                .remote_address = atomic ? kCounter : source,
                                .rkey = to_.key},
                    .data = from_.memory->at(source, length)};
    SendRequest& request = planned.request;
    if (random.chance(0.1)) request.flags |= IBV_SEND_FENCE;
    std::uint64_t local = source;
    if (fetches(planned)) local = planned.landing = std::exchange(free_here, free_here + length);
    if (opcode == IBV_WR_SEND_WITH_IMM) planned.landing = std::exchange(free_there, free_there + length);
    if (opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
      receivers_.push_back(plan_.size());
    predict(planned, random);

    const auto cut = static_cast<std::uint32_t>(random.below(length + 1));
    if (opcode == kAtomicWriteRequest || (!fetches(planned) && length <= 512 && random.chance(0.5))) {
      request.inline_data = planned.data;
    } else {
      request.buffers = {{local, cut, from_.key}, {local + cut, length - cut, from_.key}};
    }
    plan_.push_back(std::move(planned));
  }

  void predict(Planned& planned, RandomStream& random) {
    SendRequest& request = planned.request;
    if (request.opcode == IBV_WR_RDMA_READ) {
      planned.data = to_.memory->at(request.remote_address, planned.data.size());
    } else if (request.opcode == kAtomicWriteRequest) {
      std::memcpy(&counter_, planned.data.data(), sizeof counter_);
    } else if (fetches(planned)) {
      std::memcpy(planned.data.data(), &counter_, sizeof counter_);
      request.compare_or_add = random.chance(0.5) ? counter_ : random.next();
      request.swap = random.next();
      if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        counter_ += request.compare_or_add;
      } else if (request.compare_or_add == counter_) {
        counter_ = request.swap;
      }
    } else if (request.opcode != IBV_WR_SEND_WITH_IMM) {
      const std::uint64_t offset = random.below(2048);
      request.remote_address = kWriteArea + offset;
      std::ranges::copy(planned.data, &write_area_[offset]);
    }
  }

  Node& from_;
  Node& to_;
  std::uint64_t counter_;
  std::vector<std::uint8_t> write_area_;
  std::vector<Planned> plan_;
  std::vector<std::size_t> receivers_;  // the requests that use a receive
  std::size_t sends_posted_ = 0;
  std::size_t receives_posted_ = 0;
};

Options random_options(RandomStream& random) {
  return {.link_layer = random.chance(0.3) ? LinkLayer::kInfiniBand : LinkLayer::kEthernet,
          .gid_index = static_cast<std::uint8_t>(random.below(2)),
          .mtu = static_cast<ibv_mtu>(IBV_MTU_256 + random.below(5)),
          .first_psn = static_cast<std::uint32_t>(0xFF'FFFF - random.below(60)),
          .rd_atomic = static_cast<std::uint8_t>(1 << random.below(5)),
          .shared_receives = random.chance(0.2),
          .memory_size = kMemorySize,
          .seed = random.next()};
}

// True if every request succeeded.
bool exchange(std::uint64_t seed, double harm, std::uint8_t retry_count) {
  SCOPED_TRACE(fmt::format("seed {}", seed));
  RandomStream random(seed);
  Options options = random_options(random);
  options.retry_count = retry_count;
  Pair pair(options);
  pair.recording = false;
  pair.cable.set_impairments({harm, harm, harm, harm, random.chance(0.3) ? 100ms : 200us});

  std::uint64_t free_in_a = kFirstFree, free_in_b = kFirstFree;
  Workload forward(pair.a, pair.b, free_in_a, free_in_b, options, random);
  Workload backward(pair.b, pair.a, free_in_b, free_in_a, options, random);
  for (bool more = true; more;) {
    more = forward.post_some(random);
    more = backward.post_some(random) || more;
    pair.scheduler.run_for(Duration(random.below(2'000'000)));
  }
  pair.scheduler.run_until(
      [&] { return pair.a.sent.entries.size() + pair.b.sent.entries.size() == 2 * kRequests; }, 600s);
  pair.settle();  // for stragglers, which must change nothing
  const bool forward_done = forward.check();
  return backward.check() && forward_done;
}

TEST(RcProperty, OnAPerfectLinkEverythingArrivesOnceAndInOrder) {
  for (std::uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) EXPECT_TRUE(exchange(seed, 0, 0));
}

TEST(RcProperty, ThroughLossDuplicationReorderingAndCorruptionItStillDoes) {
  for (std::uint64_t seed = 100; seed < 400 && !HasFailure(); ++seed)
    EXPECT_TRUE(exchange(seed, 0.03, 7)) << seed;
}

TEST(RcProperty, OnARuinedLinkWhatSucceedsIsRightAndTheRestIsReported) {
  int completed = 0;
  constexpr int kRuns = 300;
  for (std::uint64_t seed = 1000; seed < 1000 + kRuns && !HasFailure(); ++seed)
    completed += exchange(seed, 0.12, 4);
  EXPECT_GT(completed, 0);
  EXPECT_LT(completed, kRuns) << "the link is too kind to test giving up";
}

TEST(UcProperty, AMessageArrivesWholeOrNotAtAll) {
  for (std::uint64_t seed = 0; seed < 30 && !HasFailure(); ++seed) {
    RandomStream random(seed);
    Pair pair({.type = IBV_QPT_UC,
               .mtu = IBV_MTU_256,
               .first_psn = 0xFF'FFF0,
               .memory_size = 1 << 18,
               .seed = seed});
    pair.cable.set_impairments({.loss = 0.05, .reordering = 0.05, .corruption = 0.05});
    std::vector<std::uint32_t> lengths;
    for (std::uint32_t i = 0; i < 100; ++i) {
      pair.b.post_receive(1024, i * 1024);
      lengths.push_back(static_cast<std::uint32_t>(random.below(1024)));
      pair.a.post(IBV_WR_SEND_WITH_IMM, lengths[i], i * 1024).immediate = i;
    }
    pair.settle();
    EXPECT_GT(pair.b.received.entries.size(), 30);
    for (const ibv_wc& completion : pair.b.received.entries) {
      const std::uint32_t sent = be32toh(completion.imm_data);
      ASSERT_EQ(completion.status, IBV_WC_SUCCESS);
      EXPECT_EQ(pair.b.memory->at(completion.wr_id * 1024, completion.byte_len),
                pair.a.memory->at(sent * 1024, lengths.at(sent)));
    }
  }
}

Packet random_packet(RandomStream& random, const Pair& pair) {
  const auto near = [&](std::uint32_t psn) {
    return Psn(psn + static_cast<std::uint32_t>(random.below(12)) - 9);
  };
  const auto size = [&] {
    return static_cast<std::uint32_t>(random.chance(0.5) ? 8 * random.below(3) : 1024 * random.below(3));
  };
  const ibv_qp_attr target = pair.b.nic.query_qp(pair.b.qp);
  Packet packet{.route = pair.a.nic.port().route_to(pair.b.address(1), pair.b.nic.config().mac)};
  do {
    packet.bth.opcode.raw = static_cast<std::uint8_t>(random.below(0x20));
  } while (traits_of(packet.bth.opcode).kind == MessageKind::kUnknown);
  const OpcodeTraits& traits = traits_of(packet.bth.opcode);
  packet.bth.destination_qp = pair.b.qp;
  packet.bth.ack_request = true;
  packet.bth.psn = near(traits.kind >= MessageKind::kReadResponse ? target.sq_psn : target.rq_psn);
  packet.reth = {8 * random.below(2000), pair.b.key,
                 random.chance(0.1) ? static_cast<std::uint32_t>(random.next()) : size()};
  packet.atomic_eth = {packet.reth.address, pair.b.key, 1, 0};
  packet.aeth.syndrome = static_cast<std::uint8_t>(random.chance(0.7) ? 0 : random.below(0x66));
  if (traits.payload) packet.payload = Bytes(pair.a.memory->bytes).first(size());
  return packet;
}

// Well-formed packets in no sensible order, from the right peer, at a queue pair that has work in flight.
TEST(RcProperty, AConfusedPeerCanEndTheConnectionButEveryRequestStillCompletesOnce) {
  for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    RandomStream random(seed);
    Pair pair({.connect = false, .memory_size = 1 << 15});
    pair.recording = false;
    pair.b.connect_to(pair.a, {.rnr_retry = 3});
    for (int i = 0; i < 6; ++i) {
      const auto opcode = static_cast<std::uint32_t>(random.below(7));
      pair.b.post(opcode, opcode > IBV_WR_RDMA_READ ? 8 : static_cast<std::uint32_t>(1024 * random.below(3)));
      pair.b.post_receive(2048);
    }
    for (int i = 0; i < 60 && pair.b.state() != IBV_QPS_ERR; ++i) {
      pair.a.nic.port().cable().send(emit(random_packet(random, pair)));
      if (random.chance(0.5)) pair.scheduler.run_for(random.chance(0.1) ? 70ms : 10us);
    }
    pair.scheduler.run_for(10s);
    pair.b.move_to(IBV_QPS_ERR);
    ASSERT_EQ(pair.b.sent.entries.size(), 6) << seed;
    ASSERT_EQ(pair.b.received.entries.size(), 6) << seed;
    for (std::uint64_t i = 0; i < 6; ++i) EXPECT_EQ(pair.b.sent.entries[i].wr_id, 2 * i) << seed;
  }
}

// The memory is exactly as long as each ring, so that a sanitizer sees any step outside it.
TEST(RingProperty, ScribblesNeverYieldMoreThanTheQueueWasMadeFor) {
  RandomStream random(1);
  const RingShape shape = RingShape::for_sends(8, 2, 64);
  std::vector<std::uint8_t> memory(shape.memory_size());
  SendRing sends(Ring(memory, shape), 2, 64);
  ReceiveRing receives(Ring(memory, shape), 2);
  CompletionRing completions(Ring(memory, shape));
  SendRequest send;
  ReceiveRequest receive;
  int sound = 0, malformed = 0;
  for (int round = 0; round < 2000; ++round) {
    // Mostly small numbers, as only those get past the first check.
    for (std::size_t i = 0; i < memory.size(); i += 4) {
      const auto word = static_cast<std::uint32_t>(random.chance(0.8) ? random.below(16) : random.next());
      std::memcpy(&memory[i], &word, sizeof word);
    }
    std::uint32_t fetched = 0;
    for (; sends.fetch(send); ++fetched) {
      ASSERT_LT(fetched, shape.slots());
      ASSERT_LE(send.buffers.size(), 2);
      ASSERT_LE(send.inline_data.size(), 64);
      ++(send.malformed ? malformed : sound);
    }
    sends.release(fetched);
    if (receives.fetch(receive)) {
      ASSERT_LE(receive.buffers.size(), 2);
    }
    completions.push({});
  }
  EXPECT_GT(sound, 0);
  EXPECT_GT(malformed, 0);
}

}  // namespace
}  // namespace cnuas::rdma::test
