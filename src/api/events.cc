#include "api/events.h"

#include <sys/stat.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "api/guard.h"
#include "api/json_text.h"
#include "base/error.h"
#include "base/spelling.h"
#include "lab/control/protocol.h"
#include "os/line_server.h"

namespace cnuas::api {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPeriod = 500ms;
constexpr auto kShortestPeriod = 50ms;  // however many requests wake a stream
constexpr auto kHeartbeat = 1s;
constexpr auto kPatience = 30s;
constexpr auto kPauseAfterFailure = 5s;
// Long answers are asked for less often, which holds a watch to about 2% of the data thread in any lab.
constexpr auto kPausePerByte = 4us;
constexpr std::size_t kMaxWatches = 32;

// A list whose items come, go and change.
struct Subject {
  const char* event;
  const char* route;
  const char* list;
  std::vector<std::string> identity;
  std::vector<std::string> state;  // the members whose change is news
  bool is_feed = false;            // so that an item which drops off the end is no news
};

const std::vector<Subject> kSubjects{
    {"link", "traffic", "ports", {"switch", "port"}, {"link"}},
    {"blade", "blade/list", "blades", {"blade"}, {"state"}},
    {"host", "hosts", "hosts", {"host"}, {"state"}},
    {"process", "ps", "processes", {"blade", "pid"}, {}},
    {"fault", "fault/list", "faults", {"id"}, {"state"}},
    {"power", "shelf/status", "shelves", {"rack"}, {"mains", "bus_live"}},
    {"why", "why?last=100", "entries", {"id"}, {"ongoing"}, true},
};

std::string event_text(std::string_view name, const json& data) {
  return fmt::format("event: {}\ndata: {}\n\n", name, json_text(data));
}

json members_of(const json& item, const std::vector<std::string>& names) {
  json values = json::array();
  for (const std::string& name : names) values.push_back(item.value(name, json()));
  return values;
}

std::string describe_changes(const Subject& subject, const json& before, const json& after) {
  std::string text;
  const auto tell = [&](json item, const char* change) {
    item["change"] = change;
    text += event_text(subject.event, item);
  };
  std::map<json, const json*> earlier;
  for (const json& item : before.at(subject.list)) earlier[members_of(item, subject.identity)] = &item;
  for (const json& item : after.at(subject.list)) {
    const auto old = earlier.extract(members_of(item, subject.identity));
    if (!old) tell(item, "added");
    if (old && members_of(*old.mapped(), subject.state) != members_of(item, subject.state))
      tell(item, "changed");
  }
  if (subject.is_feed) return text;
  for (const auto& [identity, item] : earlier) tell(*item, "removed");
  return text;
}

// Tells one lab from the next in the same directory. It is empty while there is none.
std::string identity_of(const lab::LabDirectory& directory) {
  struct stat status {};
  if (stat(directory.control_socket().c_str(), &status) != 0) return "";
  return fmt::format("{}.{:09}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

class Events::Subscription {
 public:
  Subscription(Events& events, const Request& request) : events_(events), client_(request.socket) {
    for (const auto& [name, value] : request.query) {
      if (name == kTokenParameter) continue;
      if (name != "watch")
        throw InputError("/events takes no {}; its parameter is 'watch'", quote_word(name));
      if (watches_.size() == kMaxWatches) throw InputError("a stream has at most {} watches", kMaxWatches);
      add_watch(value);
    }
    if (!watches_.empty()) return;
    for (const Subject& subject : kSubjects) add_watch(subject.route).subject = &subject;
  }

  std::optional<std::string> next_piece() {
    const auto began = Clock::now();
    std::string text;
    while (text.empty()) {
      const bool woken = wait_for_turn();
      if (has_hung_up(client_)) return std::nullopt;
      text = look(woken);
      if (text.empty() && Clock::now() - began >= kHeartbeat) text = event_text("alive", json::object());
    }
    return text;
  }

 private:
  struct Watch {
    std::string name;
    std::string operation;
    NamedValues arguments;
    const Subject* subject = nullptr;  // if there is none, each new result is sent whole
    std::string last;
    Clock::time_point due;
  };

  // `name` is a route's path after the prefix, with its query: "switch/ports?switch=a".
  Watch& add_watch(const std::string& name) {
    const std::size_t mark = std::min(name.find('?'), name.size());
    const Route& route = find_route(events_.routes_, std::string(kRoutePrefix) + name.substr(0, mark));
    if (!route.only_reads) throw InputError("'{}' cannot be watched, as it takes no GET", route.command);
    std::multimap<std::string, std::string> query;
    std::istringstream pairs(name.substr(std::min(mark + 1, name.size())));
    for (std::string pair; std::getline(pairs, pair, '&');) {
      const std::size_t equals = pair.find('=');
      query.emplace(pair.substr(0, equals), equals == std::string::npos ? "" : pair.substr(equals + 1));
    }
    return watches_.emplace_back(
        Watch{name, route.command, named_values_of(read_arguments(route, query, ""))});
  }

  // True if it was cut short.
  bool wait_for_turn() {
    std::this_thread::sleep_until(looked_ + kShortestPeriod);
    std::unique_lock lock(events_.mutex_);
    events_.woken_.wait_until(lock, looked_ + kPeriod, [&] { return events_.wakings_ != wakings_; });
    looked_ = Clock::now();
    return std::exchange(wakings_, events_.wakings_) != wakings_;
  }

  std::string look(bool woken) {
    json lab{{"state", "up"}, {"id", identity_of(events_.directory_)}};
    std::string text;
    try {
      for (Watch& watch : watches_) {
        if (lab != lab_) watch.last.clear();
        if (lab != lab_ || woken || looked_ >= watch.due) text += look_at(watch);
      }
    } catch (const HttpError& gone) {
      lab = {{"state", "gone"}, {"reason", gone.what()}};
      text.clear();
    }
    return std::exchange(lab_, lab) == lab ? text : event_text("lab", lab) + text;
  }

  // The daemon's reply as it wrote it: {"result":...} or {"error":...}. Parsing a large lab's only to print
  // it again would cost more than all else here.
  std::string ask(const Watch& watch) const {
    try {
      return os::LineClient(events_.directory_.control_socket())
          .ask(lab::request_line(watch.operation, watch.arguments), kPatience);
    } catch (const std::system_error& error) {
      if (error.code().value() == ETIMEDOUT) throw HttpError(kUnavailable, "the lab does not answer");
    }
    // This throws the reason for there being no lab, unless one has just come.
    return fmt::format(R"({{"result":{}}})", call_lab(events_.directory_, watch.operation, watch.arguments));
  }

  std::string look_at(Watch& watch) {
    const std::string now = ask(watch);
    const bool failed = !lab::is_result_reply(now);
    watch.due = looked_ + (failed ? kPauseAfterFailure : kPausePerByte * static_cast<long>(now.size()));
    if (now == watch.last || (failed && watch.subject != nullptr)) return "";

    const std::string before = std::exchange(watch.last, now);
    if (watch.subject == nullptr)
      return fmt::format("event: result\ndata: {{\"watch\":{},{}\n\n", json_text(watch.name), now.substr(1));
    if (before.empty()) return "";
    return describe_changes(*watch.subject, json::parse(before)["result"], json::parse(now)["result"]);
  }

  Events& events_;
  int client_;
  std::vector<Watch> watches_;
  json lab_;
  Clock::time_point looked_;
  std::uint64_t wakings_ = 0;
};

Response Events::subscribe(const Request& request) {
  const auto subscription = std::make_shared<Subscription>(*this, request);
  return {.content_type = "text/event-stream", .body = "retry: 500\n\n", .next_piece = [subscription] {
            return subscription->next_piece();
          }};
}

void Events::look_now() {
  const std::lock_guard lock(mutex_);
  ++wakings_;
  woken_.notify_all();
}

}  // namespace cnuas::api
