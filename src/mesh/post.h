// Messages between hosts, as their users see them. Mesh carries them, and tests stand in for it.
#pragma once

#include <array>
#include <string_view>

#include "base/bytes.h"
#include "base/observers.h"
#include "pci/wire_struct.h"

namespace cnuas::mesh {

// Each message is a struct of its sender's, and perhaps bytes. Hosts have checked that they are one release.
enum class Topic : std::uint8_t {
  // mesh.cc
  kHello,
  kHeartbeat,
  // cables.cc
  kCableEnd,
  kFrame,
  kCredit,
  kTickets,
  // side_lan.cc
  kSideFrame,
  // requests.cc
  kRequest,
  kReply,
  // sessions.cc
  kOpenSession,
  kToProgram,
  kFromProgram,
  // host.cc
  kProgress,
  // work_sharing.cc
  kIdle,
  kJob,
  kOutcome,
  kAllDone,
};
inline constexpr std::size_t kTopics = static_cast<std::size_t>(Topic::kAllDone) + 1;

class Post {
 public:
  virtual ~Post() = default;

  virtual bool is_present(std::size_t host) const = 0;
  // Never blocks or calls back. Messages arrive in order, unless the host is absent or is lost meanwhile.
  virtual void send(std::size_t host, Topic topic, Bytes head, Bytes body) = 0;
  // What waits to go to the host, in bytes.
  virtual std::size_t backlog(std::size_t host) const = 0;

  // Get the sender and the message.
  Observers<std::size_t, Bytes>& inbox(Topic topic) { return inboxes_[static_cast<std::size_t>(topic)]; }
  // Told of a host that has joined (true) or is lost.
  Observers<std::size_t, bool>& presence_observers() { return presence_observers_; }

  // Takes the messages that begin with a `Head`.
  template <typename Head>
  [[nodiscard]] Subscription take(Topic topic,
                                  std::function<void(std::size_t host, Head, Bytes body)> handler) {
    return inbox(topic).add([handler = std::move(handler)](std::size_t host, Bytes message) {
      if (message.size() >= sizeof(Head))
        handler(host, pci::read_as<Head>(message), message.subspan(sizeof(Head)));
    });
  }

 private:
  std::array<Observers<std::size_t, Bytes>, kTopics> inboxes_;
  Observers<std::size_t, bool> presence_observers_;
};

inline Bytes bytes_in(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view text_in(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace cnuas::mesh
