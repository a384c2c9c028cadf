// Work rings: a program that writes what it likes in its send, receive and completion queues.
#include "guarded_memory.h"
#include "rdma/nic/verb_error.h"
#include "ring_driver.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace rdma;

constexpr std::uint32_t kDepth = 5, kBuffers = 2, kInline = 32;

// The memory is exactly as long as the ring, so that AddressSanitizer sees any step outside it.
struct RingMemory {
  explicit RingMemory(RingShape shape)
      : bytes(shape.memory_size()), ring(bytes, shape), driver(bytes, shape) {}

  Buffer bytes;
  Ring ring;
  RingDriver driver;
};

struct Queues {
  RingMemory send_memory{RingShape::for_sends(kDepth, kBuffers, kInline)};
  std::unique_ptr<RingMemory> receive_memory =
      std::make_unique<RingMemory>(RingShape::for_receives(kDepth, kBuffers));
  std::unique_ptr<RingMemory> completion_memory =
      std::make_unique<RingMemory>(RingShape::for_completions(3 * kDepth));
  SendRing sends{send_memory.ring, kBuffers, kInline};
  ReceiveRing receives{receive_memory->ring, kBuffers};
  CompletionRing completions{completion_memory->ring};
  std::uint32_t window = 0;

  // In place of the node's own.
  void make_qp(test::Node& node, const test::Options& options, Input& input) {
    const auto ignore = [](ibv_event_type) {};
    const std::uint32_t cq = node.nic.create_cq({&completions, [] {}, ignore});
    const std::uint32_t srq = options.shared_receives ? node.nic.create_srq({node.pd, &receives, ignore}) : 0;
    node.qp = node.nic.create_qp(
        {options.type, node.pd, cq, cq, false, &sends, srq == 0 ? &receives : nullptr, srq, ignore});
    window = node.nic.allocate_window(node.pd, input.pick({IBV_MW_TYPE_2, IBV_MW_TYPE_1}));
  }
};

template <typename Queue>
void resize(Queue& queue, std::unique_ptr<RingMemory>& memory, RingShape shape) {
  const std::uint32_t waiting = queue.waiting();
  auto other = std::make_unique<RingMemory>(shape);
  if (queue.move_to(other->ring)) memory = std::move(other);
  CNUAS_CHECK(queue.waiting() == waiting);
}

void run(Input& input) {
  const test::Options options = choose_options(input);
  std::array<Queues, 2> all_queues;
  test::Pair pair(options);
  pair.recording = false;
  const GuardedMemory memory_of_a(pair.a), memory_of_b(pair.b);
  all_queues[0].make_qp(pair.a, options, input);
  all_queues[1].make_qp(pair.b, options, input);
  pair.a.connect_to(pair.b, options);
  pair.b.connect_to(pair.a, options);

  while (input.has_step()) {
    const std::uint32_t side = input.below(2);
    test::Node& node = side == 0 ? pair.a : pair.b;
    Queues& queues = all_queues[side];
    const Names names{GuardedMemory::kFirst + input.pick({0U, GuardedMemory::kLength - 1024}),
                      node.key,
                      node.peer_key,
                      queues.window,
                      node.peer_datagram.address_handle,
                      node.peer_datagram.remote_qp,
                      test::kQKey};
    switch (input.below(12)) {
      case 0: queues.send_memory.driver.spoil_header(input); break;
      case 1:
        (input.one_in(2) ? queues.receive_memory : queues.completion_memory)->driver.spoil_header(input);
        break;
      case 2:
        resize(queues.receives, queues.receive_memory, RingShape::for_receives(1 + input.below(9), kBuffers));
        break;
      case 3:
        resize(queues.completions, queues.completion_memory, RingShape::for_completions(1 + input.below(9)));
        break;
      case 4: queues.completion_memory->driver.consume_all(); break;
      case 5:
        succeeds<VerbError>([&] {
          node.move_to(input.pick({IBV_QPS_RESET, IBV_QPS_SQD, IBV_QPS_RTS, IBV_QPS_ERR}));
          if (node.state() == IBV_QPS_RESET) node.connect_to(side == 0 ? pair.b : pair.a, options);
        });
        break;
      case 6:
      case 7: queues.receive_memory->driver.post_receive(names, input); break;
      default: queues.send_memory.driver.post_send(names, input);
    }
    node.nic.ring_doorbell(node.qp);
    let_time_pass(pair.scheduler, input);
  }
  run_briefly(pair.scheduler, 1s);
  CNUAS_CHECK(memory_of_a.is_untouched_outside() && memory_of_b.is_untouched_outside());
}

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
