#include "api/http.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <poll.h>

#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/service.h"
#include "os/fd.h"

namespace cnuas::api {
namespace {

// How long a connection may be silent between requests, or in the middle of one.
constexpr unsigned kIdleSeconds = 30;
// A client that is cut off while it sends never reads why, so this much of a refused body is read and
// dropped.
constexpr std::uint64_t kMaxDiscardedBytes = 16 << 20;
constexpr std::size_t kPieceBytes = 64 << 10;

const std::map<std::string, std::string> kUsualHeaders{
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},  // the page's address holds the token
    {"X-Content-Type-Options", "nosniff"}};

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

std::string_view kind_of(Status status) {
  switch (status) {
    case kUnauthorized:
    case kForbidden: return "refused";
    case kConflict:
    case kInternalError: return "failure";
    case kUnavailable: return "no_lab";
    default: return "input";
  }
}

Response response_to_exception() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error_response(error.status, error.what());
  } catch (const InputError& error) {
    return error_response(kBadRequest, error.what());
  } catch (const Failure& error) {
    return error_response(kConflict, error.what());
  } catch (const std::exception& error) {
    return error_response(kInternalError, error.what());
  }
}

Response too_large() {
  return error_response(kContentTooLarge,
                        fmt::format("the body is longer than the limit of {} bytes", kMaxBodyBytes));
}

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
  response.headers.insert(kUsualHeaders.begin(), kUsualHeaders.end());
  response.headers["Content-Type"] = response.content_type;
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(reply, name.c_str(), value.c_str());
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

MHD_Result begin(const Handlers& handlers, MHD_Connection* connection, Exchange& exchange) {
  Request& request = exchange.request;
  request.socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  for (const MHD_ValueKind kind : {MHD_HEADER_KIND, MHD_GET_ARGUMENT_KIND})
    MHD_get_connection_values_n(connection, kind, note_value, &request);
  const std::uint64_t length = std::strtoull(request.header("content-length").c_str(), nullptr, 10);
  try {
    handlers.screen(request);
    if (length > kMaxBodyBytes) exchange.refusal = too_large();
  } catch (const std::exception&) {
    exchange.refusal = response_to_exception();
  }
  if (exchange.refusal && (length > kMaxDiscardedBytes || request.headers.contains("expect")))
    return send(connection, *exchange.refusal);
  return MHD_YES;
}

// Called once for the headers, once for each piece of the body, and once more at its end.
MHD_Result on_request(void* context, MHD_Connection* connection, const char* path, const char* method,
                      const char*, const char* piece, std::size_t* piece_size, void** state) {
  const Handlers& handlers = *static_cast<const Handlers*>(context);
  if (*state == nullptr) {
    auto* exchange = new Exchange{{.method = method, .path = path}};
    *state = exchange;
    return begin(handlers, connection, *exchange);
  }
  Exchange& exchange = *static_cast<Exchange*>(*state);
  if (const std::size_t size = std::exchange(*piece_size, 0); size > 0) {
    exchange.received += size;
    if (exchange.received > kMaxBodyBytes && !exchange.refusal) exchange.refusal = too_large();
    if (!exchange.refusal) exchange.request.body.append(piece, size);
    return exchange.received > kMaxDiscardedBytes ? MHD_NO : MHD_YES;
  }
  if (exchange.refusal) return send(connection, *exchange.refusal);
  try {
    return send(connection, handlers.answer(exchange.request));
  } catch (const std::exception&) {
    return send(connection, response_to_exception());
  }
}

void on_finished(void*, MHD_Connection*, void** state, MHD_RequestTerminationCode) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

}  // namespace

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpServer::HttpServer(std::uint16_t port, Handlers handlers) : handlers_(std::move(handlers)) {
  os::Fd listener(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const int yes = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    throw Failure("cannot listen on port {}: {}; give another --port, or none for any that is free", port,
                  std::strerror(errno));
  }
  getsockname(listener.get(), generic, &size);
  port_ = ntohs(address.sin_port);

  daemon_ = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
                             nullptr, nullptr, on_request, &handlers_,             //
                             MHD_OPTION_LISTEN_SOCKET, listener.release(),         //
                             MHD_OPTION_NOTIFY_COMPLETED, on_finished, nullptr,    //
                             MHD_OPTION_CONNECTION_LIMIT, kMaxConnections,         //
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeaderBytes,  //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ == nullptr) throw Failure("cannot start the HTTP server");
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

bool has_hung_up(int socket) {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

Response error_response(Status status, std::string_view words) {
  Response response{"application/json", lab::json_text({{"error", words}, {"kind", kind_of(status)}}) + "\n",
                    status};
  if (status == kUnauthorized) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace cnuas::api
