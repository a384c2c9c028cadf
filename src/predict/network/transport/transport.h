// All that a NIC asks of a transport. A transport is a Recovery and a RateControl, both closed sets with a
// file for each member, and this file chooses among them. The rules touch only their own flow's Sender or
// Receiver.
#pragma once

#include "predict/network/transport/extended.h"
#include "predict/network/transport/go_back_n.h"
#include "predict/network/transport/out_of_order.h"
#include "predict/network/transport/selective_repeat.h"

namespace cnuas::predict::transport {

inline constexpr std::uint8_t kMaxTimeouts = 100;

// It may change only in the calls below.
inline bool may_send(const Sender& sender) {
  return (sender.next < sender.packets) &
         (sender.next - sender.acked < std::uint64_t{sender.window} + sender.placed_ahead);
}

// Whether nothing in a flow's state, but what SteadyState describes, bears on its future.
inline bool is_regular(const Sender& sender, const Receiver& receiver, const Transport& transport) {
  return receiver.placed_ahead == 0 && sender.placed_ahead == 0 && !transport.is_extended() &&
         !sender.dcqcn.has_seen_congestion();
}

// In bytes, at the line's rate; 0 for none.
inline std::int64_t full_window(const Sender& sender, const Transport& transport) {
  return transport.window_bytes.value_or(sender.path_window);
}

// Sets `window` and the pace.
inline void set_rate(Sender& sender, const Transport& transport, BitRate rate) {
  std::int64_t window = full_window(sender, transport);
  if (window != 0 && transport.variable_window)
    window = std::max<std::int64_t>(1, scale(window, rate, sender.dcqcn.line_rate()));
  sender.pacing_rate = transport.paced ? rate : sender.dcqcn.line_rate();
  sender.full_gap = static_cast<std::uint32_t>(time_to_send(sender.full_bytes, sender.pacing_rate));
  sender.window = static_cast<std::uint32_t>(window == 0 ? kMaxMessagePackets : transport.packets_in(window));
}

// It is called at the start, and then whenever a sender is looked at after `rate_changes_at`. Only DCQCN's
// rate changes with time.
[[gnu::noinline]] inline void update_rate(Sender& sender, const Transport& transport, Nanos now) {
  if (transport.rate_control != RateControl::kDcqcn) return;
  sender.dcqcn.catch_up(now, transport.dcqcn);
  sender.rate_changes_at = sender.dcqcn.next_change();
  set_rate(sender, transport, sender.dcqcn.rate());
}

// Gives the next data packet its sequence, size, flags and note.
inline void send(Sender& sender, const Transport& transport, Packet& data) {
  data.sequence = sender.next++;
  data.bytes = sender.next == sender.packets ? sender.last_bytes : sender.full_bytes;
  if (transport.ack_every_packets != 1 && sender.next % transport.ack_every_packets != 0 && may_send(sender))
      [[unlikely]]
    data.flags = Packet::kNeedsNoAck;
}

inline Receipt receive(Receiver& receiver, const Transport& transport, const Packet& data, Nanos now) {
  switch (transport.recovery) {
    case Recovery::kGoBackN: return go_back_n::receive(receiver, transport, data, now);
    case Recovery::kOutOfOrder: return out_of_order::receive(receiver, data);
    case Recovery::kSelectiveRepeat: return selective_repeat::receive(receiver, data);
  }
  return Receipt::kIgnored;
}

// Gives the answer its kind, sequence, flags and note. False if there is none.
inline bool answer(Receiver& receiver, const Transport& transport, const Packet& data, Receipt receipt,
                   Nanos now, Packet& ack) {
  // Where packets pass one another, the one that closes a gap may be one that asked for no ACK.
  const bool unasked = data.flags == Packet::kNeedsNoAck && transport.recovery == Recovery::kGoBackN;
  if (receipt == Receipt::kIgnored || (receipt == Receipt::kInOrder && unasked)) [[unlikely]]
    return false;
  ack.kind = receipt == Receipt::kNacked ? Packet::Kind::kNack : Packet::Kind::kAck;
  ack.sequence = receiver.expected;
  ack.note = transport.is_extended() ? data.note : out_of_order::note_for_ack(receiver);
  if ((data.flags & Packet::kCongested) != 0 && now >= receiver.next_cnp_at) [[unlikely]] {
    ack.flags = Packet::kCongested;
    receiver.next_cnp_at = now + transport.dcqcn.cnp_interval.count();
  }
  return true;
}

inline void tell_dcqcn(Sender& sender, const Transport& transport, const Packet& ack, Nanos now) {
  if (sender.acked == sender.packets) [[unlikely]]
    return;
  if (ack.flags == Packet::kCongested && transport.dcqcn.enabled) [[unlikely]] {
    sender.dcqcn.on_congestion(now, transport.dcqcn);
    sender.rate_changes_at = std::min(sender.rate_changes_at, sender.dcqcn.next_change());
  }
  if (sender.rate_changes_at <= now) [[unlikely]]
    update_rate(sender, transport, now);
}

inline void acknowledge(Sender& sender, const Transport& transport, const Packet& ack, Nanos now) {
  transport.recovery == Recovery::kGoBackN ? go_back_n::acknowledge(sender, ack)
                                           : out_of_order::acknowledge(sender, ack);
  tell_dcqcn(sender, transport, ack, now);
}

// In a long outage the timer backs off. That keeps the timeouts to some hundreds, and costs at most 1% of it.
inline Nanos timeout_of(const Sender& sender, const Transport& transport) {
  return std::max(transport.retransmit_timeout.count(), sender.unanswered / kMaxTimeouts);
}

// False if the sender gives up.
inline bool count_timeout(Sender& sender, const Transport& transport) {
  if (sender.timeouts < kMaxTimeouts) ++sender.timeouts;
  if (!transport.patient_as_nccl) return sender.timeouts < kMaxTimeouts;
  sender.unanswered += timeout_of(sender, transport);
  return sender.timeouts < kNcclAttempts || sender.unanswered < kNcclAttempts * kNcclTimeout;
}

}  // namespace cnuas::predict::transport
