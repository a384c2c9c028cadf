// One rank's paths to all the others of a job, and its watch on them. CnuasCCL and OpenSHMEM both stand on
// it.
#pragma once

#include "gpu/ccl/bootstrap.h"
#include "gpu/ccl/sockets.h"
#include "gpu/ccl/verbs.h"
#include "gpu/device/device.h"
#include "gpu/link/lane.h"

namespace cnuas::gpu::ccl {

// Peers go by rank, and link::kTheSwitch is the rack's switch. poll() throws when any rank has died or
// failed, or a link has gone down.
class Mesh final : public link::Carrier {
 public:
  using Note = std::array<std::uint8_t, 16>;
  // What each rank tells the others.
  struct Card {
    link::Lane::Address lane;  // on fabric 0 if it has none
    Verbs::Address adapter;
    std::uint64_t nonce = 0;
    std::int32_t launched_as = -1;
    Note note{};  // for the mesh's user
    std::array<char, 32> blade{};
    std::array<char, 200> problem{};
  };

  // Returns when every rank has joined, and throws soon after `stop` is requested. `device` may be null.
  Mesh(const JobId& job, int rank, int size, Device* device, Note note = {},
       const std::stop_token& stop = {});

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(cards_.size()); }
  const Card& card(int rank) const { return cards_[rank]; }
  std::string name_of(int rank) const;  // "rank 3 (on a3)"

  bool try_send(link::GpuId to, link::FrameType type, Bytes fields, Bytes data) override;
  bool poll(const Receiver& receive) override;
  void prepare(link::Sleep& sleep) override;

  // Whether all that was sent will arrive with no more help from this thread.
  bool is_flushed() const { return sockets_->is_flushed(); }
  // For when nothing has arrived for a while: it makes a dead link show itself.
  void probe();
  // Whether it has left in good order, and all that it sent has arrived.
  bool has_left(int rank) const;

  // After either of these, it is only destroyed.
  void announce(const JobError& error) noexcept;
  void leave() noexcept;

 private:
  struct Peer {
    link::Carrier* carrier = nullptr;
    link::GpuId id = 0;  // on that carrier
    std::uint64_t frames_sent = 0, frames_received = 0;
    std::optional<std::uint64_t> frames_in_all;  // from its goodbye
  };

  Card make_card(Device* device);
  void choose_paths(const std::vector<os::Fd>& connections, const std::stop_token& stop);
  void take_notice(const link::Frame& frame);

  int rank_;
  std::vector<Card> cards_;
  std::vector<Peer> peers_;
  std::map<link::GpuId, link::GpuId> rank_of_lane_;
  std::unique_ptr<link::Lane> lane_;
  std::unique_ptr<Verbs> verbs_;
  std::optional<Sockets> sockets_;
};

// How a thread waits for a mesh. With more ranks than cores, the one that it waits for needs this core, so it
// yields a few times and then sleeps.
class Idleness {
 public:
  void end() { turns_ = 0; }
  // Yields and gives false, until it is time to sleep.
  bool is_time_to_sleep();
  Duration length() const { return std::chrono::steady_clock::now() - since_; }
  // Gives what to sleep on, and probes the mesh once a second.
  link::Sleep prepare(Mesh& mesh, Duration longest);

 private:
  std::uint64_t turns_ = 0;
  Instant since_, next_probe_;
};

}  // namespace cnuas::gpu::ccl
