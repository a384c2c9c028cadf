#include "predict/network/transport/extended.h"

#include "predict/network/transport/transport.h"

namespace cnuas::predict::transport::extended {
namespace {

// A larger window than this has telemetry on only some of its packets.
constexpr std::uint32_t kMostPacketsWithTelemetry = 4096;

std::int64_t bytes_in_flight(const Sender& sender, const Extension& extension) {
  return std::int64_t{extension.log.in_flight()} * sender.full_bytes;
}

// Tells `may_send` and the pacer what the controller now allows.
void obey(Sender& sender, const Extension& extension, const Transport& transport) {
  switch (transport.rate_control) {
    case RateControl::kDcqcn: break;
    case RateControl::kHpcc: set_rate(sender, transport, extension.hpcc.rate()); break;
    case RateControl::kNscc:
      // Its window is over what is in flight, wherever that lies in the sequence.
      sender.placed_ahead = sender.next - sender.acked;
      sender.window = 1;
      if (bytes_in_flight(sender, extension) + sender.full_bytes > extension.nscc.window_bytes())
        sender.window = sender.placed_ahead = 0;
      break;
  }
}

void tell_hpcc(const Sender& sender, Extension& extension, const Transport& transport, const Packet& ack) {
  const BitRate line_rate = sender.dcqcn.line_rate();
  Hpcc::Measurement measured;
  extension.telemetry.close(ack.note, [&](const HopReport& earlier, const HopReport& later) {
    measured.add(earlier, later, line_rate, full_window(sender, transport));
  });
  extension.hpcc.on_answer(measured, sender.acked, sender.next, line_rate, transport);
}

void tell_nscc(const Sender& sender, Extension& extension, const Transport& transport,
               const selective_repeat::News& news, bool marked, Nanos now) {
  const std::int64_t in_flight = bytes_in_flight(sender, extension);
  if (news.trimmed) extension.nscc.on_trimmed(news.round_trip, in_flight, now, transport);
  if (news.arrived != 0)
    extension.nscc.on_ack(std::int64_t{news.arrived} * sender.full_bytes, marked,
                          news.trimmed ? kNoTime : news.round_trip, in_flight, now, transport);
  extension.nscc.on_lost(std::int64_t{news.missed} * sender.full_bytes, transport);
}

}  // namespace

void connect(Sender& sender, Extension& extension, const Transport& transport, std::uint32_t switches) {
  const BitRate line_rate = sender.dcqcn.line_rate();
  set_rate(sender, transport, line_rate);
  if (transport.recovery == Recovery::kSelectiveRepeat) {
    selective_repeat::News ignored;
    selective_repeat::find_losses(sender, extension.log, kNoTime, ignored);
  }
  switch (transport.rate_control) {
    case RateControl::kDcqcn: break;
    case RateControl::kHpcc:
      extension.hpcc = Hpcc(line_rate);
      extension.telemetry =
          Telemetry(switches, std::min({sender.window, sender.packets, kMostPacketsWithTelemetry}));
      break;
    case RateControl::kNscc: extension.nscc = Nscc(line_rate, transport); break;
  }
  obey(sender, extension, transport);
}

void resume(Sender& sender, Extension& extension, const Transport& transport,
            const Controllers& last_message) {
  extension.hpcc = last_message.hpcc.for_next_message();
  extension.nscc.resume_from(last_message.nscc);
  obey(sender, extension, transport);
}

void send(Sender& sender, Extension& extension, const Transport& transport, Packet& data, Nanos now) {
  transport::send(sender, transport, data);
  if (transport.rate_control == RateControl::kHpcc) {
    if (extension.telemetry.open(data.note)) data.flags |= Packet::kCarriesTelemetry;
    return;
  }
  data.note = selective_repeat::on_sent(sender, extension.log, data, now);
  obey(sender, extension, transport);
}

void acknowledge(Sender& sender, Extension& extension, const Transport& transport, const Packet& ack,
                 Nanos now) {
  selective_repeat::News news;
  if (transport.recovery == Recovery::kSelectiveRepeat) {
    news = selective_repeat::acknowledge(sender, extension.log, transport, ack, now);
  } else {
    go_back_n::acknowledge(sender, ack);
  }
  switch (transport.rate_control) {
    case RateControl::kDcqcn: tell_dcqcn(sender, transport, ack, now); break;
    case RateControl::kHpcc: tell_hpcc(sender, extension, transport, ack); break;
    case RateControl::kNscc:
      tell_nscc(sender, extension, transport, news, ack.flags == Packet::kCongested, now);
      break;
  }
  obey(sender, extension, transport);
}

void time_out(Sender& sender, Extension& extension, const Transport& transport, Nanos now) {
  if (transport.recovery != Recovery::kSelectiveRepeat) return rewind(sender);
  const selective_repeat::News news = selective_repeat::time_out(sender, extension.log, transport, now);
  if (transport.rate_control == RateControl::kNscc) tell_nscc(sender, extension, transport, news, false, now);
  obey(sender, extension, transport);
}

}  // namespace cnuas::predict::transport::extended
