#include "lab/split/requests.h"

#include "base/error.h"

namespace cnuas::lab::split {

struct Requests::Gathering {
  // On the service's other thread. An error of this host's own is told before any other's.
  std::string merge(const Owners& owners, std::size_t own) {
    if (!is_result_reply(*replies[own])) return *replies[own];
    HostResults all{owners, call.arguments, {}, own};
    for (const std::optional<std::string>& line : std::exchange(replies, {})) {
      if (line && !is_result_reply(*line)) return *line;
      all.results.push_back(line ? call.operation->result.from_json(result_in(*line)) : AnyValue());
    }
    call.operation->merge(all);
    return result_reply(*call.operation, all.results[own]);
  }

  Call call;
  Reply reply;
  std::vector<std::optional<std::string>> replies;
  std::size_t awaited = 0;
  bool lost_a_host = false;
};

Requests::Requests(Lab& lab, mesh::Mesh& mesh, Sessions& sessions, Hooks hooks)
    : lab_(lab),
      placement_(lab.plan().placement),
      mesh_(mesh),
      sessions_(sessions),
      hooks_(std::move(hooks)),
      owners_(lab.plan()),
      comings_and_goings_(placement_.hosts),
      subscriptions_{
          mesh.presence_observers().add([this](std::size_t host, bool) { abandon_questions_to(host); }),
          mesh.take<std::uint64_t>(mesh::Topic::kRequest,
                                   [this](std::size_t host, std::uint64_t number, Bytes line) {
                                     answer_question(host, number, mesh::text_in(line));
                                   }),
          mesh.take<std::uint64_t>(mesh::Topic::kReply,
                                   [this](std::size_t host, std::uint64_t number, Bytes line) {
                                     if (const auto question = questions_.extract({host, number}))
                                       question.mapped()(std::string(mesh::text_in(line)));
                                   })} {}

void Requests::serve(std::string_view line, const Reply& reply) {
  service_.read(line, reply, [this, reply](const Call& call) {
    const std::optional<std::size_t> host = host_for(call);
    if (!host) return gather(call, reply);
    ask(*host, call, [this, host, reply](std::optional<std::string> answer) {
      reply(answer ? std::move(*answer) : error_reply(words_for_lost(*host), false));
    });
  });
}

std::optional<std::size_t> Requests::host_for(const Call& call) const {
  const Scope scope = call.operation->scope;
  if (scope == Scope::kThisHost) return placement_.own_host;
  if (const std::optional<std::string> name = call.arguments.text(argument_of(scope))) {
    const auto place = argument_of(scope) == "blade" ? owners_.of_blade(*name) : owners_.of_switch(*name);
    // Any host can refuse a name that none has.
    return place ? place->host : placement_.own_host;
  }
  if (const auto id = call.arguments.integer("id"); id && scope == Scope::kFault)
    return lab_.fabric().faults().ids().giver_of(*id);
  return std::nullopt;
}

void Requests::gather(const Call& call, const Reply& reply) {
  const auto all = std::make_shared<Gathering>(Gathering{call, reply});
  all->replies.resize(all->awaited = placement_.hosts);
  for (std::size_t host = 0; host < placement_.hosts; ++host) {
    ask(host, call, [this, all, host, was_up = is_up(host)](std::optional<std::string> answer) {
      all->lost_a_host |= was_up && !answer;
      all->replies[host] = std::move(answer);
      if (--all->awaited == 0) finish(all);
    });
  }
}

void Requests::finish(const std::shared_ptr<Gathering>& gathering) {
  const std::size_t own = placement_.own_host;
  // A host that was lost while we waited has taken links down, which our own first answer shows as up.
  if (std::exchange(gathering->lost_a_host, false) && !gathering->call.operation->changes_state) {
    return service_.run(gathering->call, [this, gathering, own](std::string line) {
      gathering->replies[own] = std::move(line);
      finish(gathering);
    });
  }
  service_.reply_with([this, gathering, own] { return gathering->merge(owners_, own); },
                      std::move(gathering->reply));
}

void Requests::ask(std::size_t host, const Call& call, const Answer& answer) {
  if (host == placement_.own_host) return service_.run(call, answer);
  if (!mesh_.is_present(host)) return answer(std::nullopt);
  questions_[{host, ++last_question_}] = answer;
  mesh_.send(host, mesh::Topic::kRequest, bytes_of(last_question_),
             mesh::bytes_in(request_line(call.operation->name, call.arguments)));
}

void Requests::answer_question(std::size_t host, std::uint64_t number, std::string_view line) {
  service_.serve(line,
                 [this, host, number, when_asked = comings_and_goings_[host]](const std::string& reply) {
                   // A host that has come back numbers its questions afresh.
                   if (comings_and_goings_[host] == when_asked)
                     mesh_.send(host, mesh::Topic::kReply, bytes_of(number), mesh::bytes_in(reply));
                 });
}

void Requests::abandon_questions_to(std::size_t host) {
  ++comings_and_goings_[host];
  for (auto next = questions_.lower_bound({host, 0}); next != questions_.end() && next->first.first == host;)
    questions_.extract(next++).mapped()(std::nullopt);
}

std::vector<HostStatus> Requests::list() const {
  std::vector<HostStatus> hosts;
  for (const PlannedHost& planned : describe_hosts(lab_.plan()))
    hosts.push_back(
        {{planned}, unless_empty(mesh_.name_of(planned.host)), is_up(planned.host) ? "up" : "lost"});
  return hosts;
}

std::optional<std::size_t> Requests::other_host_of(const BladePlan& blade) const {
  if (placement_.is_here(blade)) return std::nullopt;
  const std::size_t host = placement_.host_of(blade);
  if (!is_up(host)) throw Failure("{}", words_for_lost(host));
  return host;
}

std::string Requests::words_for_lost(std::size_t host) const {
  return fmt::format(
      "that is on host {0}, which is lost; start it again as the lab was started, but with "
      "`cnuas up --host {0} --hosts {1} --split ...`",
      host, placement_.hosts);
}

}  // namespace cnuas::lab::split
