#include "lab/split/requests.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/service/descriptions.h"
#include "lab/service/service.h"
#include "lab/why/explanations.h"

namespace cnuas::lab::split {

using nlohmann::json;

Requests::Requests(Lab& lab, mesh::Mesh& mesh, Sessions& sessions, Hooks hooks)
    : lab_(lab),
      placement_(lab.plan().placement),
      mesh_(mesh),
      sessions_(sessions),
      hooks_(std::move(hooks)),
      owners_(lab.plan()),
      subscriptions_{
          mesh.presence_observers().add([this](std::size_t host, bool) { abandon_questions_to(host); }),
          mesh.take<std::uint64_t>(mesh::Topic::kRequest,
                                   [this](std::size_t host, std::uint64_t number, Bytes line) {
                                     mesh_.send(host, mesh::Topic::kReply, bytes_of(number),
                                                mesh::bytes_in(serve_here(mesh::text_in(line))));
                                   }),
          mesh.take<std::uint64_t>(mesh::Topic::kReply,
                                   [this](std::size_t host, std::uint64_t number, Bytes line) {
                                     if (const auto question = questions_.extract({host, number}))
                                       question.mapped()(mesh::text_in(line));
                                   })} {}

void Requests::serve(std::string_view line, const Reply& reply) {
  try {
    route(read_request(line), line, reply);
  } catch (const std::exception& error) {
    reply(error_reply(error.what(), dynamic_cast<const InputError*>(&error) != nullptr));
  }
}

void Requests::route(const json& request, std::string_view line, const Reply& reply) {
  const std::string operation = request["operation"];
  const json& arguments = request["arguments"];
  if (operation == "down") {
    reply(reply_from([&] { return json{{"hosts", list_hosts()}}; }));
    return hooks_.end_lab();
  }
  if (operation == "hosts") return reply(reply_from([&] { return json{{"hosts", list_hosts()}}; }));
  // A blade's entries in `why` include those of its peers.
  std::optional<std::size_t> owner = operation == "why" ? std::nullopt : owners_.host_of(arguments);
  if (!owner && operation == "fault clear" && arguments.contains("id"))
    owner = lab_.fabric().faults().ids().giver_of(arguments["id"]);
  if (!owner) return gather(request, line, reply);

  const std::size_t host = *owner;
  // These give paths, which mean nothing on another host.
  if (mesh_.is_present(host) && (operation == "enter" || operation == "capture")) {
    if (arguments.contains("device"))
      index_of_adapter(lab_.blades().named(arguments["blade"].get<std::string>()).plan(),
                       arguments["device"].get<std::string>());
    json result{{"host", host}};
    if (operation == "enter") result["agent"] = sessions_.door_to(arguments["blade"]).native();
    return reply(reply_from([&] { return result; }));
  }
  ask(host, line, [this, host, reply](std::optional<std::string_view> answer) {
    reply(answer ? std::string(*answer) : lost_reply(host));
  });
}

void Requests::gather(const json& request, std::string_view line, const Reply& reply) {
  struct Gathering {
    json request;
    std::vector<json> results;
    std::size_t awaited = 0;
    std::string error;

    void take(std::size_t host, std::optional<std::string_view> answer) {
      if (json parsed = json::parse(answer.value_or(""), nullptr, false); parsed.contains("result")) {
        results[host] = std::move(parsed["result"]);
      } else if (answer && error.empty()) {
        error = *answer;
      }
    }
  };
  const auto all =
      std::make_shared<Gathering>(Gathering{request, std::vector<json>(placement_.hosts), placement_.hosts});
  for (std::size_t host = 0; host < placement_.hosts; ++host) {
    ask(host, line, [this, all, host, reply](std::optional<std::string_view> answer) {
      all->take(host, answer);
      if (--all->awaited != 0) return;
      // A host that was lost while we waited has taken links down, which our own first answer shows as up.
      if (!answer && all->error.empty() && !operation_of(all->request).changes_state)
        all->take(placement_.own_host, serve_here(all->request.dump()));
      reply(!all->error.empty() ? all->error
                                : reply_from([&] { return combine(all->request, std::move(all->results)); }));
    });
  }
}

json Requests::combine(const json& request, std::vector<json> results) const {
  if (request["operation"] == "why")
    return merge_why(owners_, std::move(results), placement_.own_host, entries_wanted(request["arguments"]));
  json merged = owners_.merge(std::move(results), placement_.own_host);
  if (request["operation"] == "status") {
    merged.update({{"host", placement_.own_host}, {"hosts", list_hosts()}});
    for (json& blade : merged["blades"]) blade["host"] = owners_.host_of(blade).value_or(0);
  }
  return merged;
}

json Requests::list_hosts() const {
  json hosts = describe_hosts(lab_.plan());
  for (std::size_t host = 0; host < placement_.hosts; ++host) {
    hosts[host]["name"] = mesh_.name_of(host).empty() ? json() : json(mesh_.name_of(host));
    hosts[host]["state"] = host == placement_.own_host || mesh_.is_present(host) ? "up" : "lost";
  }
  return hosts;
}

void Requests::ask(std::size_t host, std::string_view line, Answer answer) {
  if (host == placement_.own_host) return answer(serve_here(line));
  if (!mesh_.is_present(host)) return answer(std::nullopt);
  questions_[{host, ++last_question_}] = std::move(answer);
  mesh_.send(host, mesh::Topic::kRequest, bytes_of(last_question_), mesh::bytes_in(line));
}

std::string Requests::serve_here(std::string_view line) {
  return reply_from([&] {
    const json request = read_request(line);
    const Operation& operation = operation_of(request);
    json result = operation.run(lab_, request["arguments"]);
    if (operation.changes_state) hooks_.after_change();
    return result;
  });
}

void Requests::abandon_questions_to(std::size_t host) {
  for (auto next = questions_.lower_bound({host, 0}); next != questions_.end() && next->first.first == host;)
    questions_.extract(next++).mapped()(std::nullopt);
}

std::string Requests::lost_reply(std::size_t host) const {
  return error_reply(
      fmt::format("that is on host {0}, which is lost; start it again as the lab was started, but with "
                  "`cnuas up --host {0} --hosts {1} --split ...`",
                  host, placement_.hosts),
      false);
}

}  // namespace cnuas::lab::split
