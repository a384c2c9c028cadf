#include "predict/timing/recording.h"

#include <algorithm>
#include <charconv>
#include <deque>

#include "base/error.h"
#include "predict/timing/observations.h"

namespace cnuas::predict::timing {
namespace {

// Each makes up to six stages, with its completions, which keeps within the scheduler's limits.
constexpr std::int64_t kMaxRequests = 1'500'000;
constexpr std::uint64_t kMaxMessageBytes = std::uint64_t{1} << 31;
constexpr std::uint32_t kNoStage = UINT32_MAX;
constexpr std::uint32_t kAnyNumberOfLanes = 65'536;

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

// Decimal, or hexadecimal after 0x.
std::optional<std::uint64_t> leading_number(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x");
  std::uint64_t number = 0;
  const auto result =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), number, hexadecimal ? 16 : 10);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

// "cnuas 1798215751.384104 a0[26459] ibv_post_send qp_num=0x202 wr_id=0x0 WRITE ..."
struct Line {
  const std::string* file = nullptr;
  std::size_t number = 0;
  double seconds = 0;
  std::string_view process, verb, rest;

  std::string blade() const { return std::string(process.substr(0, process.rfind('['))); }
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError("{}:{}: {}", *file, number, problem);
  }

  // The last, where a call's result repeats a name.
  std::optional<std::uint64_t> find(std::string_view key) const {
    std::optional<std::uint64_t> value;
    for (std::string_view words = rest; !words.empty();) {
      if (const std::string_view word = take_word(words); word.starts_with(key))
        value = leading_number(word.substr(key.size()));
    }
    return value;
  }

  std::uint64_t at(std::string_view key) const {
    if (const auto value = find(key)) return *value;
    refuse(fmt::format("has no {}, so it is cut short or damaged; remove it", key));
  }

  std::string_view word(std::size_t index) const {
    std::string_view words = rest;
    while (index-- > 0) take_word(words);
    return take_word(words);
  }

  // Of all its buffers.
  std::uint64_t length() const {
    std::uint64_t sum = 0;
    for (std::string_view words = rest; !words.empty();) {
      if (const std::string_view word = take_word(words); word.starts_with("length="))
        sum += std::min(leading_number(word.substr(7)).value_or(0), kMaxMessageBytes + 1);
    }
    return sum;
  }
};

// Whatever else the program printed is passed over, even at the start of one of our lines.
void add_lines(const Log& log, std::vector<Line>& lines) {
  const std::size_t before = lines.size();
  std::string_view text = log.text;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view words = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), words.size() + 1));
    if (words.ends_with('\r')) words.remove_suffix(1);
    const std::size_t start = words.rfind("cnuas ");
    if (start == std::string_view::npos) continue;
    words.remove_prefix(start);
    take_word(words);
    const std::string_view time = take_word(words);
    Line line{&log.file, number, 0, take_word(words), take_word(words), words};
    const auto result = std::from_chars(time.begin(), time.end(), line.seconds, std::chars_format::fixed);
    if (result.ec != std::errc() || !std::isfinite(line.seconds) || !line.process.ends_with(']')) continue;
    // Every line is written with its end, and half a length or half an id would still be read as one.
    if (text.empty() && !log.text.ends_with('\n') && line.rest.find('=') != std::string_view::npos)
      line.refuse("the last line may be cut short; remove it, or if it is whole, end it with a line break");
    lines.push_back(line);
  }
  if (lines.size() == before) {
    throw InputError("{0}:1: holds no trace; record one with `cnuas exec --trace BLADE -- COMMAND 2>{0}`",
                     log.file);
  }
}

struct Request {
  enum class Kind { kWrite, kMessage, kRead, kAtomic, kLocal };  // a message takes a receive at the far end

  Kind kind = Kind::kLocal;
  std::uint64_t id = 0;
  bool signalled = false;
  std::uint64_t bytes = 0;
  std::uint64_t datagram_to = 0;
};

// By ibv_post_send's opcode, or by the ibv_wr_* call.
std::optional<Request::Kind> kind_of(std::string_view name) {
  using enum Request::Kind;
  const auto is = [&](std::initializer_list<std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [&](std::string_view prefix) { return name.starts_with(prefix); });
  };
  if (is({"SEND", "WRITE_WITH_IMM", "ibv_wr_send", "ibv_wr_rdma_write_imm"})) return kMessage;
  if (is({"WRITE", "ibv_wr_rdma_write"})) return kWrite;
  if (is({"READ", "ibv_wr_rdma_read"})) return kRead;
  if (is({"CMP_AND_SWP", "FETCH_AND_ADD", "ibv_wr_atomic"})) return kAtomic;
  if (is({"LOCAL_INV", "BIND_MW", "ibv_wr_local_inv", "ibv_wr_bind_mw"})) return kLocal;
  return std::nullopt;
}

struct QueuePair {
  struct Posted {
    std::uint64_t id;
    bool signalled;
    std::uint32_t done;
  };

  std::uint64_t number = 0;
  std::uint64_t peer = 0;  // 0 for datagrams
  std::int64_t mtu = 4096;
  bool reliable = true;
  bool signals_all = false;
  std::vector<Request> being_built;  // by ibv_wr_* calls
  std::deque<Posted> unpolled;
};

struct Process {
  std::uint32_t seen = kNoStage;  // is complete once all that the process has polled is
  std::map<std::uint64_t, QueuePair> queue_pairs;
  std::map<std::uint64_t, std::uint64_t> number_by_handle;
};

// One end of a connection: its own number, then its peer's. Numbers alone may repeat from blade to blade.
using End = std::pair<std::uint64_t, std::uint64_t>;

class Replay {
 public:
  Replay(const Profile& profile, const std::string& file)
      : latency_(profile.component(kRdmaLatency, file)), stream_(profile.component(kRdmaStream, file)) {
    result_.workload.pipelines = {{"recording", file}};
  }

  void take(const Line& line) {
    Process& process = processes_[line.process];
    if (line.verb == "ibv_create_qp" || line.verb == "ibv_modify_qp") {
      configure(line, process);
    } else if (line.verb == "completion") {
      complete(line, process);
    } else if (line.verb == "ibv_post_send" && line.word(0) == "=") {
      ++troubles_["posts were refused, but their requests are counted"];
    } else if (line.verb == "ibv_post_send") {
      post(line, process,
           {kind_of(line.word(2)).value_or(Request::Kind::kLocal), line.at("wr_id="),
            is_signalled(line.at("send_flags=")), line.length(), line.find("remote_qpn=").value_or(0)});
    } else if (line.verb.starts_with("ibv_wr_")) {
      build(line, process);
    }
  }

  Recording finish() {
    if (result_.requests == 0)
      throw InputError("{}: no work request was posted; give the sender's log too",
                       result_.workload.pipelines[0].place);
    for (const auto& [what, count] : troubles_) result_.notes.push_back(fmt::format("{} {}", count, what));
    return std::move(result_);
  }

 private:
  static bool is_signalled(std::uint64_t flags) { return (flags & 2) != 0; }  // IBV_SEND_SIGNALED

  void configure(const Line& line, Process& process) {
    if (const auto number = line.find("qp_num=")) {
      process.number_by_handle[line.at("handle=")] = *number;
      process.queue_pairs[*number] = {.number = *number,
                                      .reliable = line.word(0) == "qp_type=RC",
                                      .signals_all = line.at("sq_sig_all=") != 0};
      blades_[{*number, 0}] = line.blade();
    } else if (const auto peer = line.find("dest_qp_num=")) {
      QueuePair& queue_pair = process.queue_pairs[process.number_by_handle[line.at("handle=")]];
      queue_pair.peer = *peer;
      queue_pair.mtu = std::clamp<std::uint64_t>(line.find("path_mtu=").value_or(4096), 256, 4096);
      blades_[{queue_pair.number, *peer}] = line.blade();
    }
  }

  // The calls' own numbers follow qp_num, wr_id and wr_flags.
  void build(const Line& line, Process& process) {
    const auto argument = [&](std::size_t index) { return leading_number(line.word(3 + index)).value_or(0); };
    std::vector<Request>& requests = process.queue_pairs[line.at("qp_num=")].being_built;
    if (const auto kind = kind_of(line.verb)) {
      requests.push_back({*kind, line.at("wr_id="), is_signalled(line.at("wr_flags="))});
    } else if (line.verb == "ibv_wr_complete") {
      for (const Request& request : requests) post(line, process, request);
      requests.clear();
    } else if (requests.empty()) {
      return;
    } else if (line.verb == "ibv_wr_set_ud_addr") {
      requests.back().datagram_to = argument(0);
    } else {
      requests.back().bytes =
          line.verb.ends_with("_list") ? line.length() : argument(line.verb == "ibv_wr_set_sge" ? 2 : 0);
    }
  }

  void post(const Line& line, Process& process, const Request& request) {
    using enum Request::Kind;
    if (request.bytes > kMaxMessageBytes) line.refuse("is longer than a message can be, 2 GiB; remove it");
    if (result_.requests == kMaxRequests)
      line.refuse(fmt::format("is past the limit of {} requests; record a shorter run", kMaxRequests));
    if (result_.requests++ == 0) first_second_ = line.seconds;
    result_.recorded_seconds = line.seconds - first_second_;
    result_.bytes += static_cast<std::int64_t>(request.bytes);
    QueuePair& queue_pair = process.queue_pairs[line.at("qp_num=")];
    const End far_end =
        request.datagram_to != 0 ? End{request.datagram_to, 0} : End{queue_pair.peer, queue_pair.number};
    const auto peer = blades_.find(far_end);
    const std::string far_blade = peer != blades_.end() ? peer->second : "";

    std::uint32_t done = process.seen;
    const Demand demand = message_demand(static_cast<std::int64_t>(request.bytes), queue_pair.mtu);
    if (request.kind == kRead) {
      done = carry(line, demand, far_blade, line.blade(), cross_empty(line, "request", done)).arrived;
    } else if (request.kind != kLocal) {
      const Message message = carry(line, demand, line.blade(), far_blade, done);
      if (request.kind == kMessage) inboxes_[far_end].push_back(message.arrived);
      done = queue_pair.reliable ? cross_empty(line, "reply", message.arrived) : message.sent;
    }
    queue_pair.unpolled.push_back({request.id, request.signalled || queue_pair.signals_all, done});
  }

  struct Message {
    std::uint32_t sent, arrived;
  };

  // A message holds both ports for the time between messages, and then flies for the rest of its latency.
  // The name of a blade that was not recorded is empty, and nothing contends for it.
  Message carry(const Line& line, const Demand& demand, const std::string& from, const std::string& to,
                std::uint32_t after) {
    const double gap = stream_.predicted_time(demand);
    const auto port = [&](const std::string& blade, const char* direction) {
      return blade.empty() ? wire() : station(blade + direction, stream_.lanes);
    };
    const std::uint32_t sent = add(line, "send", port(from, " out"), gap, {after});
    const std::uint32_t received =
        to.empty() ? kNoStage : add(line, "receive", port(to, " in"), gap, {after});
    return {sent, add(line, "arrive", wire(), std::max(0.0, latency_.predicted_time(demand) - gap),
                      {sent, received})};
  }

  std::uint32_t cross_empty(const Line& line, const char* name, std::uint32_t after) {
    return add(line, name, wire(), latency_.predicted_time(message_demand(0, 1)), {after});
  }

  void complete(const Line& line, Process& process) {
    QueuePair& queue_pair = process.queue_pairs[line.at("qp_num=")];
    std::vector<std::uint32_t> after = {process.seen};
    if (result_.requests > 0) result_.recorded_seconds = line.seconds - first_second_;
    if (line.at("status=") != 0) {
      ++troubles_["completions failed, but their requests are counted as if they had succeeded"];
    } else if (line.word(3) != "RECV") {
      // A completion also stands for the unsignalled requests before it.
      for (bool found = false; !found && !queue_pair.unpolled.empty(); queue_pair.unpolled.pop_front()) {
        after.push_back(queue_pair.unpolled.front().done);
        found = queue_pair.unpolled.front().signalled && queue_pair.unpolled.front().id == line.at("wr_id=");
      }
      if (after.size() == 1) ++troubles_["completions match no request, so nothing waits for them"];
    } else if (std::deque<std::uint32_t>& inbox = inboxes_[{queue_pair.number, queue_pair.peer}];
               !inbox.empty()) {
      after.push_back(inbox.front());
      inbox.pop_front();
    } else {
      ++troubles_["receives have no send in these logs, so nothing waits for them; trace the peer too"];
    }
    if (after.size() > 1)
      process.seen = add(line, "poll", station(std::string(line.process), 1), 0, std::move(after));
  }

  std::uint32_t wire() { return station("in flight", kAnyNumberOfLanes); }

  std::uint32_t station(const std::string& name, std::uint32_t lanes) {
    const auto [found, fresh] = stations_.emplace(name, stations_.size());
    if (fresh) result_.workload.stations.push_back({name, lanes});
    return found->second;
  }

  std::uint32_t add(const Line& line, const char* name, std::uint32_t station, double time,
                    std::vector<std::uint32_t> after) {
    const std::optional<Picos> service = to_picos(time);
    if (!service) line.refuse(fmt::format("its time {}", kOverflow));
    std::erase(after, kNoStage);
    std::vector<Stage>& stages = result_.workload.pipelines[0].stages;
    stages.push_back({name, station, *service, std::move(after)});
    return static_cast<std::uint32_t>(stages.size() - 1);
  }

  const Component& latency_;
  const Component& stream_;
  Recording result_;
  double first_second_ = 0;
  std::map<std::string_view, Process> processes_;
  std::map<End, std::string> blades_;
  std::map<End, std::deque<std::uint32_t>> inboxes_;  // the arrivals of messages that have not been polled
  std::map<std::string, std::uint32_t> stations_;
  std::map<std::string_view, std::int64_t> troubles_;
};

}  // namespace

Recording read_recording(const std::vector<Log>& logs, const Profile& profile) {
  std::vector<Line> lines;
  for (const Log& log : logs) add_lines(log, lines);
  // Within a microsecond, which is all that the logs tell apart, no message gets from one process to another.
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& a, const Line& b) { return a.seconds < b.seconds; });
  Replay replay(profile, logs.front().file);
  for (const Line& line : lines) replay.take(line);
  return replay.finish();
}

}  // namespace cnuas::predict::timing
