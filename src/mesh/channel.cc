#include "mesh/channel.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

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

unsigned copy_key(SSL* session, unsigned char* to, unsigned room) {
  const auto* key = static_cast<const Key*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)));
  if (room < key->size()) return 0;
  std::ranges::copy(*key, to);
  return static_cast<unsigned>(key->size());
}

unsigned offer_key(SSL* session, const char*, char* identity, unsigned identity_room, unsigned char* key,
                   unsigned room) {
  OPENSSL_strlcpy(identity, kIdentity.data(), identity_room);
  return copy_key(session, key, room);
}

unsigned find_key(SSL* session, const char* identity, unsigned char* key, unsigned room) {
  return identity == kIdentity ? copy_key(session, key, room) : 0;
}

}  // namespace

Tls::Tls(const Key& key) : key_(key), context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  // Keys that come through these callbacks go only with SHA-256.
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
    throw Failure("this OpenSSL does not allow TLS 1.3 with TLS_AES_128_GCM_SHA256, which joins hosts");
  }
  SSL_CTX_set_app_data(context, &key_);
  SSL_CTX_set_psk_client_callback(context, offer_key);
  SSL_CTX_set_psk_server_callback(context, find_key);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);  // messages have lengths, so a cut one shows
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, 64 << 10);
}

Channel::Channel(os::EventLoop& loop, const Tls& tls, os::Fd socket, Role role)
    : socket_(std::move(socket)),
      session_(SSL_new(tls.context_.get()), SSL_free),
      more_to_read_(loop.scheduler(), [this] { advance(); }),
      more_to_send_(loop.scheduler(), [this] { flush(); }),
      ended_(loop.scheduler(), [this] { std::exchange(on_end, nullptr)(Ending(ending_)); }) {
  if (!session_ || SSL_set_fd(session_.get(), socket_.get()) != 1) throw std::bad_alloc();
  role == Role::kCaller ? SSL_set_connect_state(session_.get()) : SSL_set_accept_state(session_.get());
  // No authority is trusted, so whoever answers with a certificate in place of the key fails.
  if (role == Role::kCaller) SSL_set_verify(session_.get(), SSL_VERIFY_PEER, nullptr);
  watch_.emplace(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { advance(); });
  more_to_read_.arm_at_once();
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
  ERR_clear_error();
  const int result = SSL_do_handshake(session_.get());
  if (result != 1) return fail_unless_blocked(result);
  // That is OpenSSL's name for a handshake that rested on a pre-shared key.
  trusted_ = SSL_session_reused(session_.get()) == 1;
  if (!trusted_) end({"it does not use the key"});
}

void Channel::receive() {
  if (incoming_.size() < received_ + kBytesPerTurn) incoming_.resize(received_ + kBytesPerTurn);
  const std::size_t limit = received_ + kBytesPerTurn;
  int result = 1;
  ERR_clear_error();
  while (result > 0 && received_ < limit) {
    result = SSL_read(session_.get(), &incoming_[received_], static_cast<int>(limit - received_));
    received_ += std::max(result, 0);
    heard_ |= result > 0;
  }
  // Before the messages, whose handlers may use OpenSSL and errno. The end is reported after them all the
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
    ERR_clear_error();
    // A write that was put off is repeated with at least as much, as OpenSSL requires.
    const int result =
        SSL_write(session_.get(), &outgoing_[sent_], static_cast<int>(std::min(backlog(), kBytesPerTurn)));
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

void Channel::fail_unless_blocked(int result) {
  const int system_error = errno;
  const int error = SSL_get_error(session_.get(), result);
  wants_room_ |= error == SSL_ERROR_WANT_WRITE;
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return;
  if (error == SSL_ERROR_SYSCALL && system_error != 0) return end({std::strerror(system_error)});
  if (error != SSL_ERROR_SSL) return end({"it has closed the connection"});

  const int reason = ERR_GET_REASON(ERR_peek_error());
  const char* known = ERR_reason_error_string(ERR_peek_error());
  const std::string words = known != nullptr ? known : "an error in TLS";
  if (trusted_) return end({words});
  if (reason == SSL_R_BINDER_DOES_NOT_VERIFY) return end({"it has another key"});
  // The standard's alert for that is the first, and OpenSSL 3.0 sends the second.
  const bool alerted =
      reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR || reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER;
  if (alerted && SSL_is_server(session_.get()) == 0) return end({"it has another key", true});
  end({fmt::format("it does not speak TLS with our key ({})", words)});
}

void Channel::end(Ending ending) {
  if (!watch_) return;
  watch_.reset();
  ending_ = std::move(ending);
  ended_.arm_at_once();
}

std::string sha256_of(std::string_view bytes) {
  std::array<std::uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes_in(bytes).data(), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace cnuas::mesh
