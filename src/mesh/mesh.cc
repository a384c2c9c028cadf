#include "mesh/mesh.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/crypto.h"
#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::mesh {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBeat = 1s;
// Counted in beats and not by the clock, so that a host which was itself held up does not drop the others.
constexpr unsigned kSilentBeatsToLoss = 10;
constexpr Duration kFirstPause = 20ms;
constexpr Duration kLongestPause = 1s;
// Of callers that have yet to show the key, and of lines about them. Strangers get no more of our memory or
// log.
constexpr std::size_t kMaxUnproven = 2 * kMaxHosts;
constexpr std::size_t kMaxRefusalsReported = 16;

// The lines of a hello. The first stays first in every release.
enum HelloLine { kRelease, kKind, kDigest, kHosts, kHost, kName, kHelloLines };

std::vector<std::string> read_hello(std::string_view text) {
  constexpr std::size_t kLongestLine = 80;
  std::vector<std::string> lines(kHelloLines);
  std::istringstream stream{std::string(text)};
  for (std::string& line : lines) {
    std::getline(stream, line);
    std::erase_if(line, [](char letter) { return letter < ' ' || letter > '~'; });
    line.resize(std::min(line.size(), kLongestLine));
  }
  return lines;
}

// Empty if there is none.
std::string difference_between(const std::vector<std::string>& own, const std::vector<std::string>& other) {
  if (other[kRelease] != own[kRelease]) {
    return fmt::format("it runs {}, and this is {}; install the same on every host",
                       quote_word(other[kRelease]), quote_word(own[kRelease]));
  }
  if (other[kKind] != own[kKind])
    return fmt::format("it runs a {}, and this is a {}; give each its own directory", other[kKind],
                       own[kKind]);
  if (other[kHosts] != own[kHosts])
    return fmt::format("it is one of {} hosts, and this is one of {}; give --hosts alike", other[kHosts],
                       own[kHosts]);
  if (other[kDigest] != own[kDigest])
    return fmt::format("it has a different {}; give every host the same files and options", own[kKind]);
  return "";
}

}  // namespace

Mesh::Mesh(os::EventLoop& loop, const Task& task, const Purpose& purpose,
           std::function<void(const std::string&)> report)
    : loop_(loop),
      task_(task),
      purpose_{.kind = purpose.kind, .star = purpose.star},
      report_(std::move(report)),
      hello_{std::string("cnuas ") + CNUAS_VERSION, purpose.kind,
             sha256(purpose.description),           std::to_string(task.seat.hosts),
             std::to_string(task.seat.host),        own_host_name()},
      place_(task.meeting_place, task.seat.host),
      tls_(place_.key()),
      peers_(task.seat.hosts),
      listener_(loop, task.listen,
                [this](os::Fd socket, const std::string& address) { adopt(std::move(socket), address, {}); }),
      beat_(loop.scheduler(), [this] { beat(); }),
      deadline_(loop.scheduler(), [this] {
        if (!settled_) give_up();
      }) {
  std::signal(SIGPIPE, SIG_IGN);
  place_.publish(listener_.address());
  peers_[task.seat.host].name = hello_[kName];
  for (std::size_t host = 0; host < peers_.size(); ++host) {
    if (!talks_to(host)) continue;
    peers_[host].trouble = "it has not called " + listener_.address();
    if (host > task.seat.host) continue;
    peers_[host].redial = std::make_unique<Timer>(loop.scheduler(), [this, host] { call(host); });
    peers_[host].redial->arm_at_once();
  }
  beat_.arm_after(kBeat);
  deadline_.arm_at(std::chrono::steady_clock::now() + task.patience);
}

void Mesh::send(std::size_t host, Topic topic, Bytes head, Bytes body) {
  if (is_present(host)) peers_[host].connection->channel->send(topic, head, body);
}

std::size_t Mesh::backlog(std::size_t host) const {
  return is_present(host) ? peers_[host].connection->channel->backlog() : 0;
}

bool Mesh::talks_to(std::size_t host) const {
  return host != task_.seat.host && (!purpose_.star || host == 0 || task_.seat.host == 0);
}

void Mesh::flush() {
  for (const Connection& connection : connections_) connection.channel->flush();
}

void Mesh::call(std::size_t host) {
  const auto on_end = [this, host](os::Fd socket, const std::string& words) {
    peers_[host].call.reset();
    socket ? adopt(std::move(socket), words, host) : call_later(host, words);
  };
  peers_[host].call = std::make_unique<Call>(loop_, place_.address_file(host), on_end);
}

void Mesh::call_later(std::size_t host, const std::string& trouble) {
  Peer& peer = peers_[host];
  peer.trouble = trouble;
  peer.pause = std::clamp(peer.pause * 3 / 2, kFirstPause, kLongestPause);
  peer.redial->arm_after(peer.pause);
}

void Mesh::adopt(os::Fd socket, const std::string& address, std::optional<std::size_t> called) {
  if (connections_.size() >= peers_.size() + kMaxUnproven) {
    const auto is_unproven = [](const Connection& old) { return !old.called && !old.greeted; };
    const auto oldest = std::ranges::find_if(connections_, is_unproven);
    if (oldest != connections_.end()) connections_.erase(oldest);
  }
  Connection& connection = connections_.emplace_back(Connection{.address = address, .called = called});
  connection.channel = std::make_unique<Channel>(loop_, tls_, std::move(socket),
                                                 called ? Channel::Role::kCaller : Channel::Role::kCalled);
  connection.channel->on_message = [this, &connection](Topic topic, Bytes message) {
    if (connection.host) return inbox(topic).notify(*connection.host, message);
    if (!std::exchange(connection.greeted, true)) take_hello(connection, text_in(message));
  };
  connection.channel->on_end = [this, &connection](const Channel::Ending& ending) {
    forget(connection, ending);
  };
  connection.channel->send(Topic::kHello, bytes_in(fmt::to_string(fmt::join(hello_, "\n"))), {});
}

// Both ends check, so both can say what is wrong.
void Mesh::take_hello(Connection& connection, std::string_view text) {
  const std::vector<std::string> hello = read_hello(text);
  if (const std::string difference = difference_between(hello_, hello); !difference.empty()) {
    connection.channel->close(difference);
    if (settled_) return;
    throw Failure("host {} cannot join the host at {}: {}", task_.seat.host, connection.address, difference);
  }
  const std::size_t host = std::strtoul(hello[kHost].c_str(), nullptr, 10);
  const bool expected = connection.called ? host == *connection.called
                                          : host > task_.seat.host && host < peers_.size() && talks_to(host);
  if (!expected) return connection.channel->close(fmt::format("it says that it is host {}", hello[kHost]));

  Peer& peer = peers_[host];
  // A host that has been started again can be here before its old connection has timed out.
  if (Connection* old = peer.connection) {
    lose(host, "it has called again");
    old->channel->close("");
  }
  connection.host = host;
  peer.connection = &connection;
  peer.name = hello[kName];
  peer.pause = {};
  refusals_.clear();
  if (settled_) report_(fmt::format("host {} ({}) has joined", host, peer.name));
  presence_observers().notify(host, true);
}

void Mesh::forget(Connection& connection, const Channel::Ending& ending) {
  const std::optional<std::size_t> called = connection.called;
  const std::string address = connection.address;
  if (connection.host) {
    lose(*connection.host, ending.reason);
  } else if (!ending.reason.empty() && (!called || connection.greeted || ending.key_refused)) {
    if (ending.key_refused && !settled_) {
      throw Failure("host {} cannot join the host at {}: {}; every host needs the same {}", task_.seat.host,
                    address, ending.reason, place_.key_file().native());
    }
    note_refusal(fmt::format("refused {}: {}", address, ending.reason));
  }
  connections_.remove_if([&](const Connection& each) { return &each == &connection; });
  if (called) call_later(*called, fmt::format("at {}, {}", address, ending.reason));
}

void Mesh::lose(std::size_t host, const std::string& reason) {
  std::exchange(peers_[host].connection, nullptr)->host.reset();
  peers_[host].trouble = reason;
  presence_observers().notify(host, false);
}

void Mesh::note_refusal(const std::string& words) {
  if (refusals_.size() == kMaxRefusalsReported || std::ranges::count(refusals_, words) != 0) return;
  report_(refusals_.emplace_back(words));
}

void Mesh::beat() {
  for (Connection& connection : connections_) {
    connection.silent_beats = connection.channel->has_heard() ? 0 : connection.silent_beats + 1;
    if (connection.silent_beats == kSilentBeatsToLoss)
      connection.channel->close(fmt::format("it has been silent for {} s", kSilentBeatsToLoss * kBeat / 1s));
    if (connection.host) connection.channel->send(Topic::kHeartbeat, {}, {});
  }
  beat_.arm_after(kBeat);
}

void Mesh::give_up() const {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> absent;
  for (std::size_t host = 0; host < peers_.size() && absent.size() < kMostNamed; ++host) {
    if (talks_to(host) && !is_present(host))
      absent.push_back(fmt::format("host {} ({})", host, peers_[host].trouble));
  }
  if (absent.empty()) absent.emplace_back("the others to meet one another");
  throw Failure(
      "host {} has waited {:g} s for {}; every host must see {}, --listen INTERFACE gives an address in "
      "place of a name, and --join-timeout allows longer",
      task_.seat.host, std::chrono::duration<double>(task_.patience).count(), fmt::join(absent, ", "),
      place_.directory().native());
}

}  // namespace cnuas::mesh
