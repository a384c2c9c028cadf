// The sender's side of the transports that keep an Extension: selective repeat, HPCC and NSCC. It is compiled
// apart from transport.h, so that the usual path stays short.
#pragma once

#include "predict/network/transport/recovery.h"

namespace cnuas::predict::transport::extended {

// For a sender that has its route and line rate. Whatever it had in flight on another path is taken for lost.
void connect(Sender& sender, Extension& extension, const Transport& transport, std::uint32_t switches);
// After `connect`, for a message that is not its connection's first.
void resume(Sender& sender, Extension& extension, const Transport& transport,
            const Controllers& last_message);

void send(Sender& sender, Extension& extension, const Transport& transport, Packet& data, Nanos now);
void acknowledge(Sender& sender, Extension& extension, const Transport& transport, const Packet& ack,
                 Nanos now);
// In place of `rewind`.
void time_out(Sender& sender, Extension& extension, const Transport& transport, Nanos now);

}  // namespace cnuas::predict::transport::extended
