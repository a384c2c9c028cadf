#include "lab/blades/agent_relay.h"

#include <cnuas_agent.h>

#include "pci/wire_struct.h"

namespace cnuas::lab {
namespace {

using Message = cnuas_agent_message;

// The windows keep honest parties far below this.
constexpr std::size_t kMaxBacklog = 4 * CNUAS_AGENT_MAX_LENGTH;

// The size of the first message, or 0 if it is not whole.
std::size_t whole_message(os::Stream& stream, Bytes waiting) {
  const auto message = pci::read_as<Message>(waiting);
  if (message.length > CNUAS_AGENT_MAX_LENGTH) stream.close();
  const std::size_t size = sizeof message + message.length;
  return stream.closed() || waiting.size() < size ? 0 : size;
}

}  // namespace

AgentRelay::AgentRelay(os::EventLoop& loop, os::Fd port, const std::filesystem::path& socket)
    : loop_(loop),
      port_(loop, std::move(port), [this](Bytes waiting) { return from_agent(waiting); }),
      sweep_(loop.scheduler(), [this] { forget_departed(); }),
      listener_(loop, socket, SOCK_STREAM, [this](os::Fd client) { admit(std::move(client)); }) {}

void AgentRelay::admit(os::Fd socket) {
  const std::uint32_t session = ++last_session_;
  auto client = std::make_unique<os::Stream>(
      loop_, std::move(socket), [this, session](Bytes waiting) { return from_client(session, waiting); });
  client->on_close = [this] { sweep_.arm_at_once(); };
  clients_[session] = std::move(client);
}

std::size_t AgentRelay::from_agent(Bytes waiting) {
  const std::size_t size = whole_message(port_, waiting);
  if (size == 0) return 0;
  const auto message = pci::read_as<Message>(waiting);
  if (message.kind == CNUAS_AGENT_READY) ready_ = true;
  if (const auto client = clients_.find(message.session); client != clients_.end()) {
    client->second->send(waiting.first(size));
    if (client->second->backlog() > kMaxBacklog) client->second->close();
  }
  return size;
}

std::size_t AgentRelay::from_client(std::uint32_t session, Bytes waiting) {
  os::Stream& client = *clients_.at(session);
  if (port_.backlog() > kMaxBacklog) client.close();
  const std::size_t size = whole_message(client, waiting);
  if (size == 0) return 0;
  auto message = pci::read_as<Message>(waiting);
  message.session = session;
  port_.send(bytes_of(message), waiting.subspan(sizeof message, message.length));
  return size;
}

void AgentRelay::forget_departed() {
  std::erase_if(clients_, [this](const auto& client) {
    if (!client.second->closed()) return false;
    port_.send(bytes_of(Message{.session = client.first, .kind = CNUAS_AGENT_HANG_UP}));
    return true;
  });
}

}  // namespace cnuas::lab
