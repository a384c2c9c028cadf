// The reliable multi-packet protocol: a message's headers are repeated in each segment, before a piece of its
// data. These two keep the numbers; MadPort sends and keeps time.
#pragma once

#include <vector>

#include "rdma/subnet/mad.h"

namespace cnuas::rdma::subnet {

// Room for a quarter of a million path records.
inline constexpr std::size_t kMaxRmppMessage = 16 << 20;

bool class_has_rmpp(MadClass of);
// How many bytes of headers come before a class's data.
std::size_t data_offset_of(MadClass of);
// Whether this is of such a class, and says that it takes part.
bool is_rmpp(Bytes mad);

class RmppSender {
 public:
  // `message` has its class's headers in full.
  explicit RmppSender(std::vector<std::uint8_t> message);

  // Those that the receiver has room for, and that have not been given out yet.
  std::vector<Mad> take_segments();
  void go_back() { sent_ = acknowledged_; }

  enum class Progress { kNone, kSome, kDone, kBroken };
  Progress receive(const RmppHeader& control);

 private:
  Mad segment(std::uint32_t number) const;

  std::vector<std::uint8_t> message_;
  std::size_t offset_;
  std::uint32_t total_;
  std::uint32_t sent_ = 0;
  std::uint32_t acknowledged_ = 0;
  std::uint32_t window_end_ = 1;
};

class RmppReceiver {
 public:
  enum class Verdict { kWait, kAcknowledge, kComplete, kAbort };
  Verdict receive(const Mad& segment);

  // What to send back for any verdict but kWait.
  Mad reply(const Mad& segment, Verdict verdict) const;
  // After kComplete.
  std::vector<std::uint8_t> take_message() { return std::move(message_); }

 private:
  std::vector<std::uint8_t> message_;
  std::uint32_t received_ = 0;
  std::uint32_t window_end_ = 1;
  bool complete_ = false;
};

}  // namespace cnuas::rdma::subnet
