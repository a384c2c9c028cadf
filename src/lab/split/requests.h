// Has each request on the control socket served by the hosts that its operation's scope names.
#pragma once

#include "lab/control/merge.h"
#include "lab/service/service.h"
#include "lab/split/sessions.h"
#include "mesh/mesh.h"

namespace cnuas::lab::split {

class Requests : Hosts {
 public:
  using Reply = os::LineServer::Reply;
  struct Hooks {
    std::function<void()> after_change;  // an operation that can change this host has run
    std::function<void()> end_lab;
  };

  Requests(Lab& lab, mesh::Mesh& mesh, Sessions& sessions, Hooks hooks);

  void serve(std::string_view line, const Reply& reply);

 private:
  // Gets the host's reply, or nothing if it is lost.
  using Answer = std::function<void(std::optional<std::string>)>;
  struct Gathering;

  std::vector<HostStatus> list() const override;
  std::optional<std::size_t> other_host_of(const BladePlan& blade) const override;
  std::filesystem::path agent_for(const BladePlan& blade) override { return sessions_.door_to(blade.name); }
  void after_change() override { hooks_.after_change(); }
  void end_lab() override { hooks_.end_lab(); }

  // Nothing if every host is to serve it.
  std::optional<std::size_t> host_for(const Call& call) const;
  void gather(const Call& call, const Reply& reply);
  void finish(const std::shared_ptr<Gathering>& gathering);
  void ask(std::size_t host, const Call& call, const Answer& answer);
  void answer_question(std::size_t host, std::uint64_t number, std::string_view line);
  void abandon_questions_to(std::size_t host);
  bool is_up(std::size_t host) const { return host == placement_.own_host || mesh_.is_present(host); }
  std::string words_for_lost(std::size_t host) const;

  Lab& lab_;
  const Placement& placement_;
  mesh::Mesh& mesh_;
  Sessions& sessions_;
  Hooks hooks_;
  Owners owners_;
  std::uint64_t last_question_ = 0;
  std::map<std::pair<std::size_t, std::uint64_t>, Answer> questions_;  // by host and number
  std::vector<std::uint64_t> comings_and_goings_;                      // of each host
  Service service_{lab_, *this};                                       // its other thread reads `owners_`
  std::array<Subscription, 3> subscriptions_;
};

}  // namespace cnuas::lab::split
