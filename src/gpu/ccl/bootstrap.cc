#include "gpu/ccl/bootstrap.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "base/spelling.h"
#include "gpu/ccl/settings.h"
#include "os/socket_owner.h"

namespace cnuas::gpu::ccl {
namespace {

using namespace std::chrono_literals;
using Cause = JobError::Cause;
using Clock = std::chrono::steady_clock;

// A rank speaks as soon as it has connected, so whatever stays silent is something else.
constexpr Duration kGreetingPatience = 30s;

struct Greeting {
  std::uint64_t token = 0;
  std::int32_t rank = 0, size = 0;
  sockaddr_in listener{};
};

struct Verdict {
  Cause cause{};
  std::array<char, 255> problem{};  // if there is none, the ranks' addresses follow
};

// A waiter notices a request to stop this soon.
constexpr std::chrono::milliseconds kLongestSleep = 20ms;

void check_stop(const std::stop_token& stop) {
  if (stop.stop_requested())
    throw JobError(Cause::kRemote, "the communicator was aborted while it was being made");
}

bool await(std::span<pollfd> descriptors, Instant deadline, const std::stop_token& stop = {}) {
  for (;;) {
    check_stop(stop);
    auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left <= 0ms) return false;
    if (stop.stop_possible()) left = std::min(left, kLongestSleep);
    if (poll(descriptors.data(), descriptors.size(), static_cast<int>(left.count())) > 0) return true;
  }
}

bool read_all(const os::Fd& socket, MutableBytes to, Duration limit, const std::stop_token& stop = {}) {
  const Instant deadline = Clock::now() + limit;
  for (pollfd readable{socket.get(), POLLIN, 0}; !to.empty();) {
    const ssize_t size =
        await({&readable, 1}, deadline, stop) ? recv(socket.get(), to.data(), to.size(), 0) : 0;
    if (size <= 0) return false;
    to = to.subspan(static_cast<std::size_t>(size));
  }
  return true;
}

sockaddr_in resolve(const std::string& host, const std::string& port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found)) {
    throw JobError(Cause::kArgument, fmt::format("cannot find the address {}: {}",
                                                 quote_word(host + ":" + port), gai_strerror(error)));
  }
  const sockaddr_in address = *reinterpret_cast<const sockaddr_in*>(found->ai_addr);
  freeaddrinfo(found);
  return address;
}

sockaddr_in own_address() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return resolve(is_on_blade() ? name.data() : "127.0.0.1", "0");
}

// A job that only $NCCL_COMM_ID names has no secret, and relies on the kernel to say who is calling.
constexpr std::uint64_t kNoSecret = JobId::kMagic;

// A guest, or a blade with a network of its own, meets no other user.
bool shares_network() {
  static const bool kShares = !is_on_blade() || ntohl(own_address().sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return kShares;
}

// Before a call, so that nothing is told to a stranger who has taken the port.
bool is_worth_calling(const sockaddr_in& address, std::uint64_t token) {
  if (!shares_network()) return true;
  const os::Owner owner = os::owner_of_listener(address);
  if (owner == os::Owner::kAnotherUser) {
    throw JobError(
        Cause::kSystem,
        fmt::format("another user listens on the job's port, {}; start the job again, or give {} another",
                    ntohs(address.sin_port), kRendezvousVariable));
  }
  if (owner == os::Owner::kUnknown && token == kNoSecret) {
    throw JobError(Cause::kSystem,
                   fmt::format("this kernel cannot tell the job's ranks from other users; give "
                               "every rank the same random word in {}",
                               kSecretVariable));
  }
  return owner != os::Owner::kNobody;
}

bool is_worth_hearing(const os::Fd& connection, std::uint64_t token) {
  if (!shares_network()) return true;
  const os::Owner owner = os::owner_of_caller(connection.get());
  return token == kNoSecret ? owner == os::Owner::kUs : owner != os::Owner::kAnotherUser;
}

os::Fd new_socket() {
  os::Fd made(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const int on = 1;
  setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

// Fills in the port, if it is 0.
os::Fd listen_at(sockaddr_in& address) {
  os::Fd listener = new_socket();
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  os::checked(bind(listener.get(), general, size), "listen for the other ranks");
  os::checked(listen(listener.get(), 2 * kMaxRanks), "listen for the other ranks");
  getsockname(listener.get(), general, &size);
  return listener;
}

// Empty if nothing listens there.
os::Fd greet(const sockaddr_in& address, const Greeting& greeting) {
  if (!is_worth_calling(address, greeting.token)) return {};
  os::Fd connection = new_socket();
  if (TEMP_FAILURE_RETRY(
          connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0)
    return {};
  tell(connection, bytes_of(greeting));
  return connection;
}

// Empty if the caller is not of this job.
os::Fd accept_greeting(const os::Fd& listener, std::uint64_t token, Greeting& greeting) {
  os::Fd connection(os::checked(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept a rank"));
  const bool is_ours = is_worth_hearing(connection, token) &&
                       read_all(connection, mutable_bytes_of(greeting), kGreetingPatience) &&
                       greeting.token == token && greeting.size <= kMaxRanks && greeting.rank >= 0 &&
                       greeting.rank < greeting.size;
  return is_ours ? std::move(connection) : os::Fd();
}

class Hub {
 public:
  Hub(os::Fd listener, std::uint64_t token) : listener_(std::move(listener)), token_(token) {}

  void operator()() {
    Verdict verdict;
    try {
      gather();
    } catch (const std::exception& error) {
      verdict.cause = JobError::from(error).cause();
      std::string_view(error.what()).copy(verdict.problem.data(), verdict.problem.size() - 1);
    }
    // The next communicator may want the same port, as soon as a rank has its answer.
    if (verdict.problem[0] == '\0') listener_ = {};
    for (const auto& [rank, connection] : callers_) answer(connection, verdict);
    // Those who come late are told the same.
    pollfd late{listener_.get(), POLLIN, 0};
    for (std::size_t told = callers_.size(); listener_ && told < addresses_.size();) {
      if (!await({&late, 1}, Clock::now() + kGreetingPatience)) return;
      const os::Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!is_worth_hearing(connection, token_)) continue;
      answer(connection, verdict);
      ++told;
    }
  }

 private:
  void answer(const os::Fd& connection, const Verdict& verdict) const {
    tell(connection, bytes_of(verdict));
    tell(connection,
         {reinterpret_cast<const std::uint8_t*>(addresses_.data()), addresses_.size() * sizeof(sockaddr_in)});
  }

  void gather() {
    std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
    while (callers_.empty() || callers_.size() < addresses_.size()) {
      if (!await(watched, Clock::now() + patience())) {
        if (callers_.empty()) continue;
        throw JobError(Cause::kRemote, fmt::format("rank {} did not join the communicator within {} s",
                                                   first_absent(), patience() / 1s));
      }
      for (std::size_t index = 1; index < watched.size(); ++index) {
        if (watched[index].revents != 0)
          throw JobError(Cause::kRemote,
                         fmt::format("rank {} died before all had joined", callers_[index - 1].first));
      }
      Greeting greeting;
      os::Fd connection = accept_greeting(listener_, token_, greeting);
      if (!connection) continue;
      watched.push_back({connection.get(), POLLIN, 0});
      callers_.emplace_back(greeting.rank, std::move(connection));
      admit(greeting);
    }
  }

  void admit(const Greeting& greeting) {
    if (addresses_.empty()) addresses_.resize(greeting.size);
    if (greeting.size != std::ssize(addresses_)) {
      throw JobError(Cause::kUsage,
                     fmt::format("rank {} says that the communicator has {} ranks, and rank {} says {}",
                                 greeting.rank, greeting.size, callers_.front().first, addresses_.size()));
    }
    if (addresses_[greeting.rank].sin_port != 0)
      throw JobError(Cause::kUsage, fmt::format("two callers say that they are rank {}", greeting.rank));
    addresses_[greeting.rank] = greeting.listener;
  }

  std::size_t first_absent() const {
    std::size_t rank = 0;
    while (addresses_[rank].sin_port != 0) ++rank;
    return rank;
  }

  os::Fd listener_;
  std::uint64_t token_;
  std::vector<std::pair<int, os::Fd>> callers_;
  std::vector<sockaddr_in> addresses_;
};

std::vector<sockaddr_in> ask_hub(JobId job, const Greeting& greeting, const std::stop_token& stop) {
  if (job.rank_0_is_hub && greeting.rank == 0) std::thread(Hub(listen_at(job.hub), job.token)).detach();
  const Instant deadline = Clock::now() + patience();
  os::Fd hub;
  while (!(hub = greet(job.hub, greeting))) {
    if (!job.rank_0_is_hub)
      throw JobError(Cause::kRemote,
                     "the unique id has been used already, or the process that made it has gone");
    if (Clock::now() > deadline)
      throw JobError(Cause::kRemote,
                     fmt::format("rank 0 did not join the communicator within {} s", patience() / 1s));
    check_stop(stop);
    std::this_thread::sleep_for(kLongestSleep);
  }
  Verdict verdict;
  std::vector<sockaddr_in> addresses(greeting.size);
  const Duration limit = patience() * greeting.size + kGreetingPatience;
  const bool answered = read_all(hub, mutable_bytes_of(verdict), limit, stop);
  if (answered && verdict.problem[0] != '\0') throw JobError(verdict.cause, verdict.problem.data());
  if (answered &&
      read_all(hub,
               {reinterpret_cast<std::uint8_t*>(addresses.data()), addresses.size() * sizeof(sockaddr_in)},
               limit, stop))
    return addresses;
  throw JobError(Cause::kRemote, "the process that made the unique id went away before all ranks had joined");
}

JobError lost_in_setting_up(int rank) {
  return {Cause::kRemote, fmt::format("rank {} died or stopped while the communicator was being made", rank)};
}

}  // namespace

std::uint64_t random_token() {
  std::random_device source;
  return std::uint64_t{source()} << 32 | source();
}

JobId new_job() {
  JobId job{.token = random_token(), .hub = own_address()};
  std::thread(Hub(listen_at(job.hub), job.token)).detach();
  return job;
}

std::optional<JobId> job_from_environment() {
  const std::string text = text_setting(kRendezvousVariable);
  if (text.empty()) return std::nullopt;
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos)
    throw JobError(Cause::kArgument,
                   fmt::format("{}: {} is not HOST:PORT", kRendezvousVariable, quote_word(text)));
  const std::string secret = text_setting(kSecretVariable);
  sockaddr_in hub = resolve(text.substr(0, colon), text.substr(colon + 1));
  if (hub.sin_addr.s_addr == INADDR_ANY) hub.sin_addr = own_address().sin_addr;
  return JobId{.token = secret.empty() ? kNoSecret : std::hash<std::string>()(secret),
               .hub = hub,
               .rank_0_is_hub = true};
}

std::vector<os::Fd> join(const JobId& job, int rank, int size, const std::stop_token& stop) {
  if (job.magic != JobId::kMagic)
    throw JobError(Cause::kArgument, "the unique id did not come from ncclGetUniqueId");
  Greeting own{job.token, rank, size, own_address()};
  const os::Fd listener = listen_at(own.listener);
  const std::vector<sockaddr_in> addresses = ask_hub(job, own, stop);
  std::vector<os::Fd> connections(size);
  for (int lower = 0; lower < rank; ++lower) {
    if (!(connections[lower] = greet(addresses[lower], own))) throw lost_in_setting_up(lower);
  }
  pollfd called{listener.get(), POLLIN, 0};
  for (int missing = rank + 1; missing < size;) {
    if (!await({&called, 1}, Clock::now() + patience(), stop)) throw lost_in_setting_up(missing);
    Greeting theirs;
    if (os::Fd connection = accept_greeting(listener, job.token, theirs); connection && theirs.size == size)
      connections[theirs.rank] = std::move(connection);
    while (missing < size && connections[missing]) ++missing;
  }
  return connections;
}

// A peer that has gone is found out by the next read.
void tell(const os::Fd& connection, Bytes message) {
  TEMP_FAILURE_RETRY(send(connection.get(), message.data(), message.size(), MSG_NOSIGNAL));
}

void hear(const os::Fd& connection, MutableBytes message, int from_rank, const std::stop_token& stop) {
  if (!read_all(connection, message, patience(), stop)) throw lost_in_setting_up(from_rank);
}

}  // namespace cnuas::gpu::ccl
