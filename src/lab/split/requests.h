// Has each request on the control socket served by the host that it is about, or else by all of them.
#pragma once

#include "lab/running/lab.h"
#include "lab/split/merge.h"
#include "lab/split/sessions.h"
#include "mesh/mesh.h"
#include "os/line_server.h"

namespace cnuas::lab::split {

class Requests {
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
  using Answer = std::function<void(std::optional<std::string_view>)>;

  void route(const nlohmann::json& request, std::string_view line, const Reply& reply);
  void gather(const nlohmann::json& request, std::string_view line, const Reply& reply);
  nlohmann::json combine(const nlohmann::json& request, std::vector<nlohmann::json> results) const;
  nlohmann::json list_hosts() const;
  void ask(std::size_t host, std::string_view line, Answer answer);
  std::string serve_here(std::string_view line);
  void abandon_questions_to(std::size_t host);
  std::string lost_reply(std::size_t host) const;

  Lab& lab_;
  const Placement& placement_;
  mesh::Mesh& mesh_;
  Sessions& sessions_;
  Hooks hooks_;
  Owners owners_;
  std::uint64_t last_question_ = 0;
  std::map<std::pair<std::size_t, std::uint64_t>, Answer> questions_;  // by host and number
  std::array<Subscription, 3> subscriptions_;
};

}  // namespace cnuas::lab::split
