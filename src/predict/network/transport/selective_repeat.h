// Selective repeat, as in IRN (Mittal and others, SIGCOMM 2018) and Ultra Ethernet. The receiver places
// packets out of order and answers each one, and the sender repeats only what was lost. It learns of a loss
// from a NACK for a trimmed packet, from the answer to a later packet on the same path, or from its timer.
#pragma once

#include "predict/network/transport/out_of_order.h"

namespace cnuas::predict::selective_repeat {

// What a sender has learned from an answer or from its timer.
struct News {
  std::uint32_t arrived = 0;  // packets
  std::uint32_t missed = 0;   // packets that it takes for lost, though no NACK says so
  bool trimmed = false;
  Nanos round_trip = kNoTime;
};

inline Receipt receive(Receiver& receiver, const Packet& data) {
  if ((data.flags & Packet::kTrimmed) != 0) [[unlikely]]
    return Receipt::kNacked;
  return out_of_order::receive(receiver, data);
}

// Points `next` at the packet to send, and sets what the window need not cover.
inline void choose_next(Sender& sender, SendLog& log) {
  Fifo<std::uint32_t>& to_resend = log.to_resend();
  while (!to_resend.empty() && to_resend.front() < sender.acked) to_resend.pop();
  sender.next = to_resend.empty() ? sender.furthest : to_resend.front();
  const std::uint32_t span = sender.next - sender.acked;
  if (!to_resend.empty()) {
    sender.placed_ahead = span;
  } else {
    // IRN's window starts at the first gap. Sprayed packets leave gaps all the time, so there it cannot.
    sender.placed_ahead = sender.route.is_chosen_on_the_way() ? span - std::min(span, log.in_flight()) : 0;
  }
}

// For a packet that has its sequence number. Gives its note.
inline std::uint32_t on_sent(Sender& sender, SendLog& log, const Packet& data, Nanos now) {
  if (data.sequence < sender.furthest) log.to_resend().pop();
  sender.furthest = std::max(sender.furthest, data.sequence + 1);
  const std::uint32_t number = log.add(data.sequence, now);
  choose_next(sender, log);
  return number;
}

// Takes for lost what has had no answer since `sent_by`.
inline void find_losses(Sender& sender, SendLog& log, Nanos sent_by, News& news) {
  log.close_oldest([&](const SendLog::Entry& entry) {
    if (entry.sequence < sender.acked) {
      ++news.arrived;  // though its own ACK has not
      return true;
    }
    if (entry.sent_at > sent_by) return false;
    log.to_resend().push(entry.sequence);
    sender.rewound = true;
    ++news.missed;
    return true;
  });
  choose_next(sender, log);
}

inline News time_out(Sender& sender, SendLog& log, const Transport& transport, Nanos now) {
  News news;
  find_losses(sender, log, now - transport.retransmit_timeout.count(), news);
  return news;
}

inline News acknowledge(Sender& sender, SendLog& log, const Transport& transport, const Packet& ack,
                        Nanos now) {
  sender.acked = std::max(sender.acked, ack.sequence);
  // A gap may take long to close, but any answer shows that the peer is there.
  sender.timeouts = 0;
  sender.unanswered = 0;
  News news;
  Nanos overdue = transport.retransmit_timeout == 0ns ? -1 : now - transport.retransmit_timeout.count();
  if (const SendLog::Entry* const entry = log.answer(ack.note)) {
    news.round_trip = now - entry->sent_at;
    news.trimmed = ack.kind == Packet::Kind::kNack;
    if (news.trimmed) {
      log.to_resend().push(entry->sequence);
      sender.acks_due += sender.route.is_chosen_on_the_way() ? 1 : 0;
    } else {
      news.arrived = 1;
    }
    // Ultra Ethernet never counts on the order, and a trimmed packet passes those before it.
    const bool keeps_order =
        !sender.route.is_chosen_on_the_way() && transport.rate_control != RateControl::kNscc;
    if (keeps_order) overdue = std::max(overdue, entry->sent_at - 1);
  }
  find_losses(sender, log, overdue, news);
  return news;
}

}  // namespace cnuas::predict::selective_repeat
