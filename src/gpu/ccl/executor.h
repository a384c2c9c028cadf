// Carries out one rank's schedules over a carrier. It never waits.
//
// A step is cut into frames. A receiver takes every frame at once, keeping those that are early, so that no
// peer holds up another; credits bound how many it may have to keep.
#pragma once

#include <deque>

#include "gpu/ccl/schedule.h"
#include "gpu/link/carrier.h"

namespace cnuas::gpu::ccl {

// Throws JobError if ranks disagree.
class Executor {
 public:
  // `group` is the same on every rank, and names the job to the switch.
  Executor(link::Carrier& carrier, int rank, int ranks, std::uint64_t group);

  // For sends and receives, the operation is left out. Its buffers last until is_done().
  void start(Schedule schedule, const Operation* collective);
  // False if nothing moved.
  bool advance();
  bool is_done() const;
  // The peers with which some step is unfinished.
  std::vector<int> awaited() const;

 private:
  // Both directions of one channel to one peer.
  struct Pipe {
    std::deque<int> sends, receives;  // unfinished steps
    std::deque<std::vector<std::uint8_t>> early;
    std::size_t unacknowledged = 0;
    std::size_t credit_owed = 0;
  };
  struct Progress {
    std::size_t bytes = 0;
    bool finished = false;
  };

  Pipe& pipe_to(int peer, Channel channel) {
    return pipes_[peer * kChannels + static_cast<std::size_t>(channel)];
  }
  Signature signature_of(const Step& step) const;
  std::size_t next_piece(int step) const;
  bool may_move(int step) const;
  void note_piece(std::deque<int>& steps);
  bool send_piece(Pipe& pipe);
  bool return_credit(std::size_t index);
  void receive(const link::Frame& frame);
  bool take_piece(Pipe& pipe, Bytes payload);
  [[noreturn]] void disagree(const Step& step, const Signature& theirs) const;
  std::size_t offload_piece() const;
  bool contribute();
  void take_result(Bytes payload);

  link::Carrier& carrier_;
  int rank_, ranks_;
  std::uint64_t group_;
  std::vector<Pipe> pipes_;
  std::vector<std::size_t> active_pipes_;
  Operation collective_;
  std::uint64_t collectives_ = 0;
  std::vector<Step> steps_;
  std::vector<Progress> progress_;
  std::size_t unfinished_ = 0;
  std::size_t offload_bytes_ = 0, offload_sent_ = 0, offload_received_ = 0;
  std::uint32_t offload_sequence_ = 0;
};

}  // namespace cnuas::gpu::ccl
