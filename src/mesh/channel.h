// Messages to and from one other host, over TLS 1.3 with a pre-shared key (RFC 8446, section 2.2).
#pragma once

#include <gnutls/gnutls.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mesh/meeting_place.h"
#include "mesh/post.h"
#include "os/event_loop.h"

namespace cnuas::mesh {

// Owns one of GnuTLS's handles.
template <typename Handle>
using Held = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Only those who hold the key can finish a handshake, at either end. There are no certificates.
class Tls {
 public:
  explicit Tls(const Key& key);
  Tls(const Tls&) = delete;

 private:
  friend class Channel;

  static int find_key(gnutls_session_t session, const char* identity, gnutls_datum_t* key);

  Key key_;
  Held<gnutls_priority_t> priorities_;
  Held<gnutls_psk_client_credentials_t> as_caller_;
  Held<gnutls_psk_server_credentials_t> as_called_;
  Held<gnutls_certificate_credentials_t> no_authorities_;
};

// Never blocks. SIGPIPE must be ignored, and `tls` must outlive the channel.
class Channel {
 public:
  enum class Role { kCaller, kCalled };
  struct Ending {
    std::string reason;
    bool key_refused = false;  // by the end that we called
  };

  Channel(os::EventLoop& loop, const Tls& tls, os::Fd socket, Role role);

  // It must not destroy the channel.
  std::function<void(Topic, Bytes)> on_message;
  // Called once, from the scheduler. It may.
  std::function<void(const Ending&)> on_end;

  // What is sent in one turn of the loop leaves together, and nothing leaves before the handshake is over.
  void send(Topic topic, Bytes head, Bytes body);
  std::size_t backlog() const { return outgoing_.size() - sent_; }
  // Whether anything has arrived, since the last call, from a peer that holds the key.
  bool has_heard() { return std::exchange(heard_, false); }

  // Sends what the socket takes at once.
  void flush();
  // That first.
  void close(const std::string& reason);

 private:
  static ssize_t pull(gnutls_transport_ptr_t channel, void* to, std::size_t room);

  void advance();
  void shake_hands();
  void receive();
  void deliver();
  void fail_unless_blocked(ssize_t result);
  Ending failed_handshake(int error) const;
  void end(Ending ending);

  Role role_;
  os::Fd socket_;
  Held<gnutls_session_t> session_;
  std::vector<std::uint8_t> ciphertext_;  // read ahead, since GnuTLS would read each record in two calls
  Bytes undecrypted_;                     // the part of that which it has not had
  bool trusted_ = false;
  bool heard_ = false;
  bool wants_room_ = false;
  std::vector<std::uint8_t> incoming_;
  std::size_t received_ = 0;
  std::vector<std::uint8_t> outgoing_;
  std::size_t sent_ = 0;
  Ending ending_;
  std::optional<os::Watch> watch_;  // until the end
  Timer more_to_read_;
  Timer more_to_send_;
  Timer ended_;
};

}  // namespace cnuas::mesh
