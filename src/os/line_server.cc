#include "os/line_server.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace cnuas::os {
namespace {

using Piece = std::array<char, 1 << 16>;

[[noreturn]] void throw_no_reply(int error) {
  throw std::system_error(error, std::generic_category(), "no reply");
}

// Not SO_RCVTIMEO, whose wait starts afresh after each signal, and each time the process is continued.
void await(const Fd& socket, short event, Duration patience) {
  using Clock = std::chrono::steady_clock;
  const Instant deadline = Clock::now() + patience;
  const auto milliseconds_left = [deadline] {
    const Duration left = std::max(deadline - Clock::now(), Duration::zero());
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
  };
  pollfd watched{socket.get(), event, 0};
  if (TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds_left())) == 0) throw_no_reply(ETIMEDOUT);
}

}  // namespace

class LineServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(LineServer& server, EventLoop& loop, Fd socket)
      : server_(server),
        socket_(std::move(socket)),
        watch_(loop, socket_.get(), EPOLLIN, [this](std::uint32_t events) { on_ready(events); }),
        next_step_(loop.scheduler(), [this] { step(); }) {}

 private:
  void on_ready(std::uint32_t events) {
    if ((events & EPOLLIN) != 0) {
      receive();
    } else if ((events & (EPOLLHUP | EPOLLERR)) != 0) {
      return close();
    }
    step();
  }

  void receive() {
    Piece piece;
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (size > 0) {
      input_.append(piece.data(), static_cast<std::size_t>(size));
    } else if (size == 0 || errno != EAGAIN) {
      input_ended_ = true;
    }
  }

  // Serves at most one request, so that a client with many cannot hold up the loop.
  void step() {
    if (!output_.empty()) return watch_.set_events(send_some() ? std::uint32_t{0} : EPOLLOUT);
    if (awaiting_reply_) return;

    const std::size_t line_end = std::min(input_.find('\n', searched_), input_.size());
    searched_ = line_end;
    if (line_end > kMaxRequestLineBytes) {
      give_up_on_input();
      return send_reply(server_.too_long_reply_);
    }
    if (line_end == input_.size() && !input_ended_) return watch_.set_events(EPOLLIN);
    if (input_.empty()) return close();
    serve(line_end);
  }

  void serve(std::size_t line_end) {
    std::string request = input_.substr(0, line_end);
    if (request.ends_with('\r')) request.pop_back();
    input_.erase(0, line_end + 1);
    searched_ = 0;
    awaiting_reply_ = true;
    watch_.set_events(0);
    server_.handler_(request, [connection = weak_from_this()](std::string line) {
      if (const auto self = connection.lock(); self && self->awaiting_reply_)
        self->send_reply(std::move(line));
    });
  }

  // Sends what it can at once, since a server may reply and then stop its loop.
  void send_reply(std::string line) {
    awaiting_reply_ = false;
    output_ = std::move(line) + '\n';
    watch_.set_events(send_some() ? std::uint32_t{0} : EPOLLOUT);
  }

  // True if nothing is left to send.
  bool send_some() {
    const ssize_t size = send(socket_.get(), &output_[sent_], output_.size() - sent_, MSG_NOSIGNAL);
    if (size >= 0) {
      sent_ += static_cast<std::size_t>(size);
    } else if (errno != EAGAIN) {
      sent_ = output_.size();
      give_up_on_input();
    }
    if (sent_ < output_.size()) return false;
    output_ = std::string();
    sent_ = 0;
    next_step_.arm_at_once();
    return true;
  }

  void give_up_on_input() {
    input_.clear();
    searched_ = 0;
    input_ended_ = true;
  }

  // Destroys this connection.
  void close() { server_.connections_.erase(this); }

  LineServer& server_;
  Fd socket_;
  Watch watch_;
  Timer next_step_;
  std::string input_;
  std::size_t searched_ = 0;  // input_ has no newline before here
  bool input_ended_ = false;
  bool awaiting_reply_ = false;
  std::string output_;
  std::size_t sent_ = 0;
};

LineServer::LineServer(EventLoop& loop, std::filesystem::path path, Handler handler,
                       std::string too_long_reply)
    : handler_(std::move(handler)),
      too_long_reply_(std::move(too_long_reply)),
      listener_(loop, std::move(path), SOCK_STREAM, [this, &loop](Fd socket) {
        const auto connection = std::make_shared<Connection>(*this, loop, std::move(socket));
        connections_[connection.get()] = connection;
      }) {}

LineServer::~LineServer() = default;

LineClient::LineClient(const std::filesystem::path& path) : socket_(connect_unix(path, SOCK_STREAM)) {}

std::string LineClient::ask(std::string_view request, Duration patience) {
  const std::string line = std::string(request) + '\n';
  for (std::size_t sent = 0; sent < line.size();) {
    await(socket_, POLLOUT, patience);
    const ssize_t size = send(socket_.get(), &line[sent], line.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size >= 0) sent += static_cast<std::size_t>(size);
    if (size < 0 && errno == EPIPE) break;  // the server may have said why it stopped reading
    if (size < 0 && errno != EAGAIN) throw_no_reply(errno);
  }

  std::string reply;
  Piece piece;
  while (!reply.ends_with('\n')) {
    await(socket_, POLLIN, patience);
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (size <= 0) throw_no_reply(size == 0 ? ECONNRESET : errno);
    reply.append(piece.data(), static_cast<std::size_t>(size));
    if (reply.size() > kMaxReplyLineBytes) throw_no_reply(EMSGSIZE);
  }
  reply.pop_back();
  return reply;
}

}  // namespace cnuas::os
