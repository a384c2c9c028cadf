#include "mesh/channel.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cstring>

#include "base/error.h"
#include "os/line_server.h"

namespace cnuas::mesh {
namespace {

constexpr std::string_view kIdentity = "cnuas";
// A message is its length in four bytes, its topic in one, and then that many more.
constexpr std::size_t kHeaderBytes = 5;
constexpr std::size_t kMaxMessageBytes = os::kMaxReplyLineBytes + 4096;
// In each direction, so that one busy host cannot keep the loop from its other work.
constexpr std::size_t kBytesPerTurn = 256 << 10;
constexpr std::size_t kReadAheadBytes = 64 << 10;
// A key that no earlier session made goes only with SHA-256. The exchange keeps past traffic secret if the
// key leaks.
constexpr char kPriorities[] =
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+AES-128-GCM:+ECDHE-PSK:-GROUP-ALL:+GROUP-X25519";

void check(int result) {
  if (result < 0) throw Failure("cannot set up TLS 1.3, which joins hosts: {}", gnutls_strerror(result));
}

template <typename Handle, typename... Arguments>
Held<Handle> make(void (*release)(Handle), int (*allocate)(Handle*, Arguments...),
                  std::type_identity_t<Arguments>... arguments) {
  Handle handle = nullptr;
  check(allocate(&handle, arguments...));
  return {handle, release};
}

}  // namespace

Tls::Tls(const Key& key)
    : key_(key),
      priorities_(make(gnutls_priority_deinit, gnutls_priority_init, kPriorities, nullptr)),
      as_caller_(make(gnutls_psk_free_client_credentials, gnutls_psk_allocate_client_credentials)),
      as_called_(make(gnutls_psk_free_server_credentials, gnutls_psk_allocate_server_credentials)),
      no_authorities_(make(gnutls_certificate_free_credentials, gnutls_certificate_allocate_credentials)) {
  const gnutls_datum_t bytes{key_.data(), static_cast<unsigned>(key_.size())};
  check(gnutls_psk_set_client_credentials(as_caller_.get(), kIdentity.data(), &bytes, GNUTLS_PSK_KEY_RAW));
  gnutls_psk_set_server_credentials_function(as_called_.get(), find_key);
}

int Tls::find_key(gnutls_session_t session, const char* identity, gnutls_datum_t* key) {
  if (identity != kIdentity) return -1;
  const Key& ours = static_cast<const Tls*>(gnutls_session_get_ptr(session))->key_;
  *key = {static_cast<unsigned char*>(gnutls_malloc(ours.size())), static_cast<unsigned>(ours.size())};
  if (key->data == nullptr) return -1;
  std::ranges::copy(ours, key->data);
  return 0;
}

Channel::Channel(os::EventLoop& loop, const Tls& tls, os::Fd socket, Role role)
    : role_(role),
      socket_(std::move(socket)),
      session_(make(
          gnutls_deinit, gnutls_init,
          (role == Role::kCaller ? GNUTLS_CLIENT : GNUTLS_SERVER) | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS)),
      ciphertext_(kReadAheadBytes),
      more_to_read_(loop.scheduler(), [this] { advance(); }),
      more_to_send_(loop.scheduler(), [this] { flush(); }),
      ended_(loop.scheduler(), [this] { std::exchange(on_end, nullptr)(Ending(ending_)); }) {
  gnutls_session_t session = session_.get();
  check(gnutls_priority_set(session, tls.priorities_.get()));
  if (role == Role::kCaller) {
    check(gnutls_credentials_set(session, GNUTLS_CRD_PSK, tls.as_caller_.get()));
    // No authority is trusted, so whoever answers with a certificate in place of the key fails.
    check(gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls.no_authorities_.get()));
    gnutls_session_set_verify_cert(session, nullptr, 0);
  } else {
    check(gnutls_credentials_set(session, GNUTLS_CRD_PSK, tls.as_called_.get()));
    gnutls_session_set_ptr(session, const_cast<Tls*>(&tls));
  }
  gnutls_handshake_set_timeout(session, 0);  // the mesh keeps the time
  // GnuTLS writes to the socket itself, and reads through pull().
  gnutls_transport_set_int(session, socket_.get());
  gnutls_transport_ptr_t writing = nullptr;
  gnutls_transport_ptr_t reading = nullptr;
  gnutls_transport_get_ptr2(session, &reading, &writing);
  gnutls_transport_set_ptr2(session, this, writing);
  gnutls_transport_set_pull_function(session, pull);
  watch_.emplace(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { advance(); });
  more_to_read_.arm_at_once();
}

ssize_t Channel::pull(gnutls_transport_ptr_t channel, void* to, std::size_t room) {
  Channel& self = *static_cast<Channel*>(channel);
  if (self.undecrypted_.empty()) {
    const ssize_t size = recv(self.socket_.get(), self.ciphertext_.data(), self.ciphertext_.size(), 0);
    if (size <= 0) return size;
    self.undecrypted_ = Bytes(self.ciphertext_).first(size);
  }
  const std::size_t size = std::min(room, self.undecrypted_.size());
  std::memcpy(to, self.undecrypted_.data(), size);
  self.undecrypted_ = self.undecrypted_.subspan(size);
  return static_cast<ssize_t>(size);
}

void Channel::send(Topic topic, Bytes head, Bytes body) {
  if (!watch_) return;
  std::array<std::uint8_t, kHeaderBytes> header{0, 0, 0, 0, static_cast<std::uint8_t>(topic)};
  store_big_endian<4>(header.data(), head.size() + body.size());
  for (const Bytes part : {Bytes(header), head, body})
    outgoing_.insert(outgoing_.end(), part.begin(), part.end());
  if (!wants_room_) more_to_send_.arm_at_once();
}

void Channel::close(const std::string& reason) {
  flush();
  end({reason});
}

void Channel::advance() {
  wants_room_ = false;
  if (watch_ && !trusted_) shake_hands();
  if (watch_ && trusted_) receive();
  flush();
}

void Channel::shake_hands() {
  const int result = gnutls_handshake(session_.get());
  if (result != 0) return fail_unless_blocked(result);
  trusted_ = gnutls_auth_get_type(session_.get()) == GNUTLS_CRD_PSK;
  if (!trusted_) end({"it does not use the key"});
}

void Channel::receive() {
  if (incoming_.size() < received_ + kBytesPerTurn) incoming_.resize(received_ + kBytesPerTurn);
  const std::size_t limit = received_ + kBytesPerTurn;
  ssize_t result = 1;
  while (result > 0 && received_ < limit) {
    result = gnutls_record_recv(session_.get(), &incoming_[received_], limit - received_);
    received_ += std::max<ssize_t>(result, 0);
    heard_ |= result > 0;
  }
  // Before the messages, whose handlers may use errno. The end is reported after them all the
  // same.
  result > 0 ? more_to_read_.arm_at_once() : fail_unless_blocked(result);
  deliver();
}

void Channel::deliver() {
  Bytes waiting(incoming_.data(), received_);
  while (waiting.size() >= kHeaderBytes) {
    const auto length = load_big_endian<std::uint32_t>(waiting.data());
    if (length > kMaxMessageBytes || waiting[4] >= kTopics) return end({"it does not speak our protocol"});
    if (waiting.size() < kHeaderBytes + length) break;
    on_message(static_cast<Topic>(waiting[4]), waiting.subspan(kHeaderBytes, length));
    waiting = waiting.subspan(kHeaderBytes + length);
  }
  if (waiting.size() != received_) std::memmove(incoming_.data(), waiting.data(), waiting.size());
  received_ = waiting.size();
}

void Channel::flush() {
  const std::size_t limit = std::min(outgoing_.size(), sent_ + kBytesPerTurn);
  while (watch_ && trusted_ && !wants_room_ && sent_ < limit) {
    // A write that was put off is already encrypted, and the next call ends it and gives its length.
    const ssize_t result = gnutls_record_send(session_.get(), &outgoing_[sent_], backlog());
    if (result <= 0) {
      fail_unless_blocked(result);
      break;
    }
    sent_ += result;
  }
  if (sent_ >= backlog()) outgoing_.erase(outgoing_.begin(), outgoing_.begin() + std::exchange(sent_, 0));
  if (!watch_) return;
  watch_->set_events(wants_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN);
  if (trusted_ && !wants_room_ && backlog() != 0) more_to_send_.arm_at_once();
}

void Channel::fail_unless_blocked(ssize_t result) {
  const int system_error = errno;
  const auto error = static_cast<int>(result);
  if (error < 0 && gnutls_error_is_fatal(error) == 0) {
    const bool was_writing = gnutls_record_get_direction(session_.get()) == 1;
    wants_room_ |= was_writing;
    // GnuTLS also stops after a message of its own, such as a change of keys.
    if (!was_writing && !undecrypted_.empty()) more_to_read_.arm_at_once();
    return;
  }
  // Messages have lengths, so a cut one shows without TLS's own farewell.
  if (error == 0 || error == GNUTLS_E_PREMATURE_TERMINATION) return end({"it has closed the connection"});
  if (error == GNUTLS_E_PULL_ERROR || error == GNUTLS_E_PUSH_ERROR) return end({std::strerror(system_error)});
  if (trusted_) return end({gnutls_strerror(error)});

  if (error == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR) {
    gnutls_alert_send(session_.get(), GNUTLS_AL_FATAL, GNUTLS_A_UNKNOWN_CA);
  } else if (error != GNUTLS_E_FATAL_ALERT_RECEIVED) {
    gnutls_alert_send_appropriate(session_.get(), error);
  }
  end(failed_handshake(error));
}

Channel::Ending Channel::failed_handshake(int error) const {
  const bool is_caller = role_ == Role::kCaller;
  const gnutls_alert_description_t alert = gnutls_alert_get(session_.get());
  // The standard's alert for a wrong key is the first, and GnuTLS sends the second.
  const bool refused = error == GNUTLS_E_FATAL_ALERT_RECEIVED &&
                       (alert == GNUTLS_A_DECRYPT_ERROR || alert == GNUTLS_A_ILLEGAL_PARAMETER);
  if (is_caller ? refused : error == GNUTLS_E_RECEIVED_ILLEGAL_PARAMETER)
    return {"it has another key", is_caller};
  return {fmt::format("it does not speak TLS with our key ({})", gnutls_strerror(error))};
}

void Channel::end(Ending ending) {
  if (!watch_) return;
  watch_.reset();
  ending_ = std::move(ending);
  ended_.arm_at_once();
}

}  // namespace cnuas::mesh
