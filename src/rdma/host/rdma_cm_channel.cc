#include "rdma/host/rdma_cm_channel.h"

namespace cnuas::rdma::host::ucma {
namespace {

using cm::EventKind;

// Linux's default net.rdma_ucm.max_backlog.
constexpr std::uint32_t kMaxBacklog = 1024;

bool concerns_group(const cm::Event& event) {
  return event.kind == EventKind::kMulticastJoin || event.kind == EventKind::kMulticastError;
}

}  // namespace

Channel::~Channel() {
  while (!contexts_.empty()) destroy(contexts_.begin()->first);
}

std::uint32_t Channel::create(cm::PortSpace space, ibv_qp_type qp_type, std::uint64_t tag) {
  return add(std::make_unique<cm::Identifier>(registry_->manager, space, qp_type), tag).number;
}

void Channel::listen(std::uint32_t number, std::uint32_t backlog) {
  Context& listener = context(number);
  listener.identifier->listen(
      {.has_room =
           [&listener, &numbers = registry_->channel_of] {
             return listener.backlog_left > 0 && numbers.size() < Registry::kMaxNumbers;
           },
       .take =
           [&listener](std::unique_ptr<cm::Identifier> child, cm::Event event) {
             --listener.backlog_left;
             Channel& channel = *listener.channel;
             channel.post(listener, channel.add(std::move(child), 0).number, std::move(event));
           }});
  listener.backlog_left = backlog == 0 ? kMaxBacklog : std::min(backlog, kMaxBacklog);
}

std::uint32_t Channel::destroy(std::uint32_t number) {
  Context& doomed = context(number);
  while (!doomed.memberships.empty()) leave(doomed.memberships.begin()->first);
  for (const std::uint64_t order : doomed.pending) {
    const auto entry = queue_.extract(order);
    const Pending& unread = entry.mapped();
    // The program never heard of this request, so nobody else would refuse it.
    if (unread.event.kind == EventKind::kConnectRequest && contexts_.contains(unread.about))
      destroy(unread.about);
  }
  ready_.set(!queue_.empty());
  const std::uint32_t events_read = doomed.events_read;
  registry_->channel_of.erase(number);
  contexts_.erase(number);
  return events_read;
}

std::uint32_t Channel::take_over(std::uint32_t number) {
  const auto owner = registry_->channel_of.find(number);
  if (owner == registry_->channel_of.end()) throw VerbError(ENOENT, "there is no identifier {}", number);
  Channel& from = *owner->second;
  if (&from != this) move_here(from, from.context(number).number);
  from.ready_.set(!from.queue_.empty());
  ready_.set(!queue_.empty());
  return context(number).events_read;
}

// Nodes keep their addresses as they move, so the handlers that point to them stay right.
void Channel::move_here(Channel& from, std::uint32_t number) {
  Context& moved = contexts_.insert(from.contexts_.extract(number)).position->second;
  moved.channel = this;
  registry_->channel_of[number] = this;
  for (const auto& [membership, details] : moved.memberships) {
    member_of_.insert(from.member_of_.extract(membership));
    registry_->channel_of[membership] = this;
  }
  for (const std::uint64_t order : moved.pending) {
    const Pending& unread = queue_.insert(from.queue_.extract(order)).position->second;
    if (unread.event.kind == EventKind::kConnectRequest && from.contexts_.contains(unread.about)) {
      move_here(from, unread.about);
    }
  }
}

std::uint32_t Channel::join(std::uint32_t number, const cm::Endpoint& group, bool send_only,
                            std::uint64_t tag) {
  Context& member = context(number);
  const std::uint32_t membership = new_number();
  Subscription subscription = member.identifier->join(
      group, send_only,
      [&member, membership](cm::Event event) { member.channel->post(member, membership, std::move(event)); });
  member.memberships[membership] = {.tag = tag, .subscription = std::move(subscription)};
  member_of_[membership] = &member;
  registry_->channel_of[membership] = this;
  return membership;
}

std::uint32_t Channel::leave(std::uint32_t membership) {
  const auto entry = member_of_.extract(membership);
  if (!entry) throw VerbError(ENOENT, "this channel has no membership {}", membership);
  Context& member = *entry.mapped();
  std::erase_if(member.pending, [&](std::uint64_t order) {
    return queue_.at(order).about == membership && queue_.erase(order) == 1;
  });
  ready_.set(!queue_.empty());
  registry_->channel_of.erase(membership);
  return member.memberships.extract(membership).mapped().events_read;
}

std::optional<rdma_ucm_event_resp> Channel::next_event() {
  if (queue_.empty()) return std::nullopt;
  const auto entry = queue_.extract(queue_.begin());
  ready_.set(!queue_.empty());
  const auto& [subject, about, event] = entry.mapped();
  subject->pending.pop_front();
  ++subject->events_read;
  if (event.kind == EventKind::kConnectRequest) ++subject->backlog_left;

  rdma_ucm_event_resp response = encode_event(event, subject->identifier->qp_type());
  response.id = about;
  response.uid = subject->tag;
  if (concerns_group(event)) {
    Membership& membership = subject->memberships.at(about);
    ++membership.events_read;
    response.uid = membership.tag;
  }
  return response;
}

Channel::Context& Channel::context(std::uint32_t number) {
  const auto found = contexts_.find(number);
  if (found == contexts_.end()) throw VerbError(ENOENT, "this channel has no identifier {}", number);
  return found->second;
}

Channel::Context& Channel::add(std::unique_ptr<cm::Identifier> identifier, std::uint64_t tag) {
  const std::uint32_t number = new_number();
  Context& added = contexts_[number] = {
      .channel = this, .number = number, .tag = tag, .identifier = std::move(identifier)};
  registry_->channel_of[number] = this;
  added.identifier->set_handler([&added](cm::Event event) {
    // As in Linux, what befalls a request before it is accepted shows only as the failure of accept.
    if (added.tag != 0) added.channel->post(added, added.number, std::move(event));
  });
  return added;
}

std::uint32_t Channel::new_number() {
  if (registry_->channel_of.size() >= Registry::kMaxNumbers) {
    throw VerbError(ENOMEM, "a blade has at most {} rdma_cm identifiers and memberships",
                    Registry::kMaxNumbers);
  }
  // librdmacm looks identifiers up by number in a table of 65,536, so the numbers in use stay low.
  std::uint32_t& number = registry_->last_number;
  const auto ceiling = std::max<std::size_t>(0xFFFF, 2 * registry_->channel_of.size());
  do {
    number = number >= ceiling ? 0 : number + 1;
  } while (registry_->channel_of.contains(number));
  return number;
}

void Channel::post(Context& context, std::uint32_t about, cm::Event event) {
  const std::uint64_t order = ++registry_->last_event;
  queue_.emplace(order, Pending{&context, about, std::move(event)});
  context.pending.push_back(order);
  ready_.set(true);
}

}  // namespace cnuas::rdma::host::ucma
