#include "lab/split/sessions.h"

#include <cnuas_agent.h>
#include <fmt/core.h>

#include "lab/control/log.h"
#include "os/process.h"

namespace cnuas::lab::split {
namespace {

// The windows keep honest parties far below this.
constexpr std::size_t kMaxBacklog = 4 * CNUAS_AGENT_MAX_LENGTH;

}  // namespace

// A message with no bytes after its number ends the session.
Sessions::Sessions(Lab& lab, mesh::Post& post)
    : lab_(lab),
      post_(post),
      sweep_(lab.loop().scheduler(), [this] { forget_ended(); }),
      subscriptions_{
          post.presence_observers().add([this](std::size_t host, bool) { end_all_with(host); }),
          post.take<std::uint64_t>(
              mesh::Topic::kOpenSession,
              [this](std::size_t host, std::uint64_t number, Bytes blade) {
                start_agent({host, mesh::Topic::kFromProgram, number}, std::string(mesh::text_in(blade)));
              }),
          post.take<std::uint64_t>(mesh::Topic::kToProgram,
                                   [this](std::size_t host, std::uint64_t number, Bytes bytes) {
                                     pass_on({host, mesh::Topic::kFromProgram, number}, bytes);
                                   }),
          post.take<std::uint64_t>(mesh::Topic::kFromProgram,
                                   [this](std::size_t host, std::uint64_t number, Bytes bytes) {
                                     pass_on({host, mesh::Topic::kToProgram, number}, bytes);
                                   })} {}

std::filesystem::path Sessions::door_to(const std::string& blade) {
  std::filesystem::path path = lab_.directory().blade(blade + ".sock");
  const std::size_t host = lab_.plan().placement.host_of(lab_.blades().named(blade).plan());
  doors_.try_emplace(blade, lab_.loop(), path, SOCK_STREAM, [this, host, blade](os::Fd command) {
    if (!post_.is_present(host)) return;
    post_.send(host, mesh::Topic::kOpenSession, bytes_of(++last_number_), mesh::bytes_in(blade));
    add_end({host, mesh::Topic::kToProgram, last_number_}, std::move(command));
  });
  return path;
}

void Sessions::start_agent(const Id& id, const std::string& blade) {
  const auto& [host, topic, number] = id;
  try {
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
    // Not by its path, at which a rebuild may have put another program.
    const os::ChildSpec spec{
        .command = {"/proc/self/exe", kSessionOption, blade},
        .directory = lab_.directory().blade(""),
        .log = "sessions.log",
        .environment = {fmt::format("{}={}", kDirectoryVariable, lab_.directory().path().native())},
        .input = ends.second.get(),
        .stop_signal = SIGHUP};
    agents_.push_back(std::make_unique<os::Child>(lab_.loop(), spec, [this](int) { sweep_.arm_at_once(); }));
    add_end(id, std::move(ends.first));
  } catch (const std::exception& error) {
    log_line(fmt::format("host {} cannot have a program on {}: {}", host, blade, error.what()));
    post_.send(host, topic, bytes_of(number), {});
  }
}

void Sessions::add_end(const Id& id, os::Fd socket) {
  const auto tell = [this, id](Bytes bytes) {
    post_.send(std::get<0>(id), std::get<1>(id), bytes_of(std::get<2>(id)), bytes);
    return bytes.size();
  };
  ends_[id] = std::make_unique<os::Stream>(lab_.loop(), std::move(socket), tell);
  ends_[id]->on_close = [this, tell] {
    tell({});
    sweep_.arm_at_once();
  };
}

void Sessions::pass_on(const Id& id, Bytes bytes) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  if (bytes.empty() || end->second->backlog() > kMaxBacklog) return end->second->close();
  end->second->send(bytes);
}

// At once, since a host that has been started again uses the same numbers.
void Sessions::end_all_with(std::size_t host) {
  std::erase_if(ends_, [host](const auto& end) { return std::get<0>(end.first) == host; });
}

void Sessions::forget_ended() {
  std::erase_if(ends_, [](const auto& end) { return end.second->closed(); });
  std::erase_if(agents_, [](const auto& agent) { return agent->pid() == 0; });
}

}  // namespace cnuas::lab::split
