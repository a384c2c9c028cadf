// An RS-485 segment. Every node hears every request, and each frame holds the wire for as long as it takes at
// 19,200 baud. A real segment has one master; this one lets several take turns, an exchange at a time, so
// that a user's tool can share it with the rack controller.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "base/bytes.h"
#include "base/observers.h"
#include "base/scheduler.h"

namespace cnuas::manage::modbus {

using Frame = std::vector<std::uint8_t>;

Duration time_on_wire(std::size_t characters);

class Segment {
 public:
  using Receiver = std::function<void(Bytes)>;

  // Far above 3.5 characters, because the master is a process that may be held up within a frame.
  static constexpr Duration kEndOfFrame = std::chrono::milliseconds(20);
  // How long the other masters wait for a node that is there but silent.
  static constexpr Duration kLongestTurnaround = std::chrono::seconds(1);
  static constexpr std::size_t kMostFramesWaiting = 8;  // for each master

  struct Counters {
    std::uint64_t requests = 0;
    std::uint64_t replies = 0;
    std::uint64_t garbled = 0;     // frames with a bad CRC, which the nodes hear all the same
    std::uint64_t unanswered = 0;  // sound requests that no node answered in time
    std::uint64_t overruns = 0;    // frames dropped because their master sends faster than the wire
  };

  class Master {
   public:
    Master(Segment& segment, Receiver receiver);
    ~Master();

    // Bytes, in pieces of any size.
    void send(Bytes bytes);
    // Whether a frame of its own is on the wire, or is waiting for it or for an answer.
    bool busy() const { return waiting_ > 0 || segment_.asker_ == this; }

   private:
    friend class Segment;
    void end_frame(std::size_t size);

    Segment& segment_;
    Receiver receiver_;
    Frame unfinished_;
    std::size_t waiting_ = 0;
    Timer silence_;
  };

  explicit Segment(Scheduler& scheduler);

  // The address serves only to tell whether an answer is worth waiting for. Filtering is the node's job.
  void attach_node(std::uint8_t address, Receiver receiver) { nodes_[address] = {std::move(receiver)}; }
  void detach_node(std::uint8_t address);
  void send_from_node(std::uint8_t address, Bytes bytes);

  // Told each request with its reply, whoever asked.
  Observers<Bytes, Bytes>& exchanges() { return exchanges_; }
  const Counters& counters() const { return counters_; }

 private:
  enum class Phase { kIdle, kRequest, kTurnaround, kReply, kGap };

  struct Node {
    Receiver receiver;
    Frame unfinished;
  };

  void submit(Master& master, Frame frame);
  void enter(Phase phase, Duration length);
  void end_phase();
  void begin_request();
  void deliver_request();
  void give_up();
  void take_reply(Frame reply);
  void deliver_reply();

  Scheduler& scheduler_;
  std::map<std::uint8_t, Node> nodes_;
  std::deque<std::pair<Master*, Frame>> waiting_;  // the master is null if it has left
  Phase phase_ = Phase::kIdle;
  Instant phase_began_;
  Master* asker_ = nullptr;
  Frame request_;
  Frame reply_;
  Timer phase_end_;
  Counters counters_;
  Observers<Bytes, Bytes> exchanges_;
};

}  // namespace cnuas::manage::modbus
