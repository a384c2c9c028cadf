// One end of a connection on which every byte is checked. In a round the client WRITEs a piece and SENDs an
// Order with another; the server checks both, lays out a third and SENDs the Order back; the client READs
// that.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "channel.h"
#include "worker.h"

namespace soak {

using connections_check::Channel;
using connections_check::Event;
using connections_check::require;

inline constexpr std::uint16_t kPort = 7472;
inline constexpr std::uint32_t kMaxOffset = 4096;

// Bytes that follow from a key.
struct Piece {
  std::uint64_t key;
  std::uint32_t offset, size;
};

struct Order {
  Piece sent, written, to_read;
};

// The server's private data. The client's is the size of its longest piece.
struct Window {
  std::uint64_t source, landing;
  std::uint32_t rkey;
};

// A process's one completion queue. It sleeps rather than spins, since dozens of processes share the cores.
class Completions {
 public:
  // Makes the queue at the first call, when the device is known.
  ibv_cq* queue(ibv_context* device);
  // Waits for a completion, or gives nothing once `channel` has an event.
  std::optional<ibv_wc> next(const Channel& channel);

 private:
  ibv_cq* queue_ = nullptr;
};

class Connection {
 public:
  enum Area { kOutbox, kInbox, kSource, kLanding, kAreas };

  // Owns `id`, which has its queue pair. Its completions carry `number`.
  Connection(rdma_cm_id* id, std::uint64_t number, std::uint32_t longest);
  ~Connection();
  Connection(const Connection&) = delete;

  rdma_cm_id* id() const { return id_; }
  Window window();

  void lay_out(Area area, const Piece& piece);
  // Checks a piece that has arrived, and that nothing has landed beside it. Then it clears the place.
  void take(const char* what, Area area, const Piece& piece);

  void post_receive();
  // With the `payload` bytes that are laid out behind it.
  void send(const Order& order, std::uint32_t payload);
  Order take_order();
  // A WRITE goes from our source to their landing, and a READ from their source to ours.
  void transfer(ibv_wr_opcode opcode, const Piece& piece, const Window& theirs);

  // The region keeps its pages through both of these, as an adapter's would.
  void move_memory();
  // Lays the piece out in a block, registers and frees that, and WRITEs it while the next block has its
  // address.
  void write_from_freed_block(const Piece& piece, const Window& theirs);

 private:
  std::uint64_t offset_of(Area area) const;
  std::uint8_t* start_of(Area area) { return &memory_[offset_of(area)]; }
  ibv_sge buffer_in(Area area, std::uint32_t offset, std::uint32_t size) const;
  void post(ibv_send_wr request, ibv_sge buffer);

  rdma_cm_id* id_;
  std::uint64_t number_;
  std::uint32_t longest_;
  MutableBytes memory_;
  ibv_mr* region_ = nullptr;
  std::unique_ptr<ibv_mr, int (*)(ibv_mr*)> freed_region_{nullptr, ibv_dereg_mr};
  std::unique_ptr<std::uint8_t[]> next_block_;
};

struct Habits {
  unsigned size_bits;    // of the longest piece
  unsigned most_rounds;  // on one connection
  unsigned pause_ms;     // between rounds
};

// Both go on until they are killed. The client throws at the first error, and the server leaves errors to it.
[[noreturn]] void serve();
[[noreturn]] void call(const std::vector<std::string>& servers, Habits habits, RandomStream random);

}  // namespace soak
