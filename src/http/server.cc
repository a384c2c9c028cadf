#include "http/server.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netinet/tcp.h>

#include "base/error.h"
#include "os/loopback.h"
#include "os/socket_owner.h"

namespace cnuas::http {
namespace {

constexpr std::size_t kMaxHeaderBytes = 32 << 10;
// A client that is cut off while it sends never reads why, so this much of a refused body is read and
// dropped.
constexpr std::uint64_t kMaxDiscardedBytes = 16 << 20;
constexpr std::size_t kPieceBytes = 64 << 10;

struct Exchange {
  Request request;
  std::optional<Response> refusal;
  std::uint64_t received = 0;
};

struct OutgoingStream {
  std::string piece;
  std::function<std::optional<std::string>()> next_piece;
  std::size_t sent = 0;
};

MHD_Result note_value(void* context, MHD_ValueKind kind, const char* key, std::size_t key_size,
                      const char* text, std::size_t text_size) {
  Request& request = *static_cast<Request*>(context);
  std::string name(key, key_size);
  const std::string value = text == nullptr ? "" : std::string(text, text_size);
  if (kind == MHD_GET_ARGUMENT_KIND) {
    if (!name.empty()) request.query.emplace(name, value);
    return MHD_YES;
  }
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto [entry, is_new] = request.headers.emplace(name, value);
  if (!is_new) entry->second += ", " + value;
  return MHD_YES;
}

void read_head(MHD_Connection* connection, Request& request) {
  request.socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  for (const MHD_ValueKind kind : {MHD_HEADER_KIND, MHD_GET_ARGUMENT_KIND})
    MHD_get_connection_values_n(connection, kind, note_value, &request);
  char* password = nullptr;
  char* user = MHD_basic_auth_get_username_password(connection, &password);
  if (user != nullptr && password != nullptr) request.basic_credentials.emplace(user, password);
  MHD_free(user);
  MHD_free(password);
}

ssize_t read_stream(void* context, std::uint64_t, char* buffer, std::size_t room) {
  OutgoingStream& stream = *static_cast<OutgoingStream*>(context);
  try {
    while (stream.sent == stream.piece.size()) {
      std::optional<std::string> next = stream.next_piece();
      if (!next) return MHD_CONTENT_READER_END_OF_STREAM;
      stream.piece = std::move(*next);
      stream.sent = 0;
    }
  } catch (const std::exception&) {
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }
  const std::size_t size = stream.piece.copy(buffer, room, stream.sent);
  stream.sent += size;
  return static_cast<ssize_t>(size);
}

MHD_Result send(MHD_Connection* connection, Response response) {
  MHD_Response* reply = nullptr;
  if (response.next_piece) {
    // A stream may be silent for as long as it likes.
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    response.headers["Connection"] = "close";
    reply = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, kPieceBytes, read_stream,
        new OutgoingStream{std::move(response.body), std::move(response.next_piece)},
        [](void* stream) { delete static_cast<OutgoingStream*>(stream); });
  } else {
    reply =
        MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  }
  if (reply == nullptr) return MHD_NO;
  if (!response.content_type.empty()) response.headers["Content-Type"] = response.content_type;
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(reply, name.c_str(), value.c_str());
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

MHD_Result finish(const ServerSpec& spec, MHD_Connection* connection, Exchange& exchange) {
  return send(connection, exchange.refusal ? std::move(*exchange.refusal) : spec.answer(exchange.request));
}

MHD_Result begin(const ServerSpec& spec, MHD_Connection* connection, Exchange& exchange) {
  Request& request = exchange.request;
  read_head(connection, request);
  const std::uint64_t length = std::strtoull(request.header("content-length").c_str(), nullptr, 10);
  request.too_large = length > spec.max_body_bytes;
  if (spec.screen) exchange.refusal = spec.screen(request);
  const bool unwanted = exchange.refusal || request.too_large;
  const bool answer_now = unwanted && (length > kMaxDiscardedBytes || request.headers.contains("expect"));
  return answer_now ? finish(spec, connection, exchange) : MHD_YES;
}

// Called once for the headers, once for each piece of the body, and once more at its end.
MHD_Result on_request(void* context, MHD_Connection* connection, const char* path, const char* method,
                      const char*, const char* piece, std::size_t* piece_size, void** state) {
  const ServerSpec& spec = *static_cast<const ServerSpec*>(context);
  if (*state == nullptr) {
    auto* exchange = new Exchange{{.method = method, .path = path}};
    *state = exchange;
    return begin(spec, connection, *exchange);
  }
  Exchange& exchange = *static_cast<Exchange*>(*state);
  const std::size_t size = std::exchange(*piece_size, 0);
  if (size == 0) return finish(spec, connection, exchange);
  Request& request = exchange.request;
  exchange.received += size;
  // A body that comes in chunks has declared no length.
  if (exchange.received > spec.max_body_bytes) request.too_large = true;
  if (exchange.refusal || request.too_large) {
    request.body.clear();
  } else {
    request.body.append(piece, size);
  }
  return exchange.received > kMaxDiscardedBytes ? MHD_NO : MHD_YES;
}

void on_finished(void*, MHD_Connection*, void** state, MHD_RequestTerminationCode) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

// Marks the connections of other users, and counts them against their room.
void on_connection(void* context, MHD_Connection* connection, void** mark,
                   MHD_ConnectionNotificationCode event) {
  auto& room = *static_cast<std::atomic<int>*>(context);
  if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
    if (*mark != nullptr) ++room;
    return;
  }
  const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  if (os::owner_of_caller(socket) != os::Owner::kAnotherUser) return;
  *mark = context;
  --room;
}

// Fills in the port.
os::Fd listen_at(ServerSpec& spec) {
  const std::string doing = fmt::format("listen on {}:{}", spec.address, spec.port);
  os::Fd listener(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), doing));
  const int yes = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (spec.port_is_reserved) setsockopt(listener.get(), SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes);
  // Connections inherit this. Without it, each TLS handshake waits 40 ms for a delayed acknowledgement.
  setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(spec.port), .sin_addr = {inet_addr(spec.address.c_str())}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  os::checked(bind(listener.get(), generic, size), doing);
  os::checked(listen(listener.get(), SOMAXCONN), doing);
  os::checked(getsockname(listener.get(), generic, &size), doing);
  spec.port = ntohs(address.sin_port);
  return listener;
}

}  // namespace

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Server::Server(ServerSpec spec) : spec_(std::move(spec)) {
  start(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, {});
}

Server::Server(ServerSpec spec, Certificate certificate, os::EventLoop& loop)
    : spec_(std::move(spec)), certificate_(std::move(certificate)) {
  std::string versions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
  start(MHD_USE_TLS | MHD_USE_EPOLL, {{MHD_OPTION_HTTPS_MEM_CERT, 0, certificate_.certificate.data()},
                                      {MHD_OPTION_HTTPS_MEM_KEY, 0, certificate_.key.data()},
                                      {MHD_OPTION_HTTPS_PRIORITIES, 0, versions.data()}});
  timeout_.emplace(loop.scheduler(), [this] { take_turn(); });
  watch_.emplace(loop, MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EPOLLIN,
                 [this](std::uint32_t) { take_turn(); });
  take_turn();
}

Server::~Server() {
  watch_.reset();
  MHD_stop_daemon(daemon_);
}

void Server::start(unsigned flags, std::vector<MHD_OptionItem> options) {
  room_for_other_users_ = static_cast<int>(spec_.max_connections / 2);
  const auto has_room_for = [](void* context, const sockaddr* caller, socklen_t) {
    const Server& server = *static_cast<const Server*>(context);
    const bool is_refused =
        server.room_for_other_users_ <= 0 &&
        os::owner_of_socket(IPPROTO_TCP, *reinterpret_cast<const sockaddr_in*>(caller),
                            os::loopback_address(server.port())) == os::Owner::kAnotherUser;
    return is_refused ? MHD_NO : MHD_YES;
  };
  options.push_back({MHD_OPTION_END, 0, nullptr});
  daemon_ = MHD_start_daemon(flags, 0, has_room_for, this, on_request, &spec_,                     //
                             MHD_OPTION_LISTEN_SOCKET, listen_at(spec_).release(),                 //
                             MHD_OPTION_NOTIFY_COMPLETED, on_finished, nullptr,                    //
                             MHD_OPTION_NOTIFY_CONNECTION, on_connection, &room_for_other_users_,  //
                             MHD_OPTION_CONNECTION_LIMIT, spec_.max_connections,                   //
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeaderBytes,                  //
                             MHD_OPTION_CONNECTION_TIMEOUT, spec_.idle_seconds,                    //
                             MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
  if (daemon_ == nullptr) throw Failure("cannot start the HTTP server on port {}", spec_.port);
}

void Server::take_turn() {
  MHD_run(daemon_);
  MHD_UNSIGNED_LONG_LONG milliseconds = 0;
  if (timeout_ && MHD_get_timeout(daemon_, &milliseconds) == MHD_YES)
    timeout_->arm_after(std::chrono::milliseconds(milliseconds));
}

}  // namespace cnuas::http
