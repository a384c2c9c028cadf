#include "gpu/ccl/mesh.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include "gpu/ccl/settings.h"

namespace cnuas::gpu::ccl {
namespace {

using namespace std::chrono_literals;
using link::Frame;
using link::FrameType;
using link::GpuId;
using Cause = JobError::Cause;

// A notice is a KEEPALIVE frame on a socket: this byte and a count of frames, or a Cause and words.
constexpr std::uint8_t kGoodbye = 0;
constexpr std::uint64_t kYields = 40;
constexpr Duration kProbeInterval = 1s;

bool is_disabled(const char* variable) { return number_setting(variable, 0, 0, 1) == 1; }

}  // namespace

Mesh::Mesh(const JobId& job, int rank, int size, Device* device, Note note, const std::stop_token& stop)
    : rank_(rank), cards_(size), peers_(size) {
  std::vector<os::Fd> connections = join(job, rank, size, stop);
  cards_[rank] = make_card(size > 1 ? device : nullptr);
  cards_[rank].note = note;
  for (const os::Fd& connection : connections) tell(connection, bytes_of(cards_[rank]));
  for (int peer = 0; peer < size; ++peer) {
    if (peer != rank) hear(connections[peer], mutable_bytes_of(cards_[peer]), peer, stop);
  }
  for (int peer = 0; peer < size; ++peer) {
    if (const char* problem = cards_[peer].problem.data(); *problem != '\0')
      throw JobError(Cause::kSystem, fmt::format("{}: {}", name_of(peer), problem));
  }
  choose_paths(connections, stop);
  sockets_.emplace(std::move(connections), rank);
  for (Peer& peer : peers_) {
    if (peer.carrier == nullptr) peer.carrier = &*sockets_;
  }
}

// What goes wrong is put on the card, so that every rank can say why.
Mesh::Card Mesh::make_card(Device* device) {
  Card card{.nonce = random_token()};
  if (is_on_blade()) gethostname(card.blade.data(), card.blade.size() - 1);
  try {
    card.launched_as = number_setting(kRankVariable, -1, 0, INT32_MAX);
    if (device != nullptr && !is_disabled("NCCL_P2P_DISABLE")) {
      if (link::Cable cable = device->plug(); cable.socket) {
        lane_ = std::make_unique<link::Lane>(std::move(cable), !is_disabled("NCCL_SHM_DISABLE"));
        card.lane = lane_->address();
      }
    }
    if (size() > 1 && is_on_blade() && !is_disabled("NCCL_IB_DISABLE"))
      verbs_ = Verbs::open(static_cast<GpuId>(rank_), lane_ ? card.lane.place.port : rank_);
    if (verbs_) card.adapter = verbs_->address();
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(card.problem.data(), card.problem.size() - 1);
  }
  return card;
}

void Mesh::choose_paths(const std::vector<os::Fd>& connections, const std::stop_token& stop) {
  const Card& own = cards_[rank_];
  std::vector<GpuId> distant;
  for (GpuId rank = 0; rank < static_cast<GpuId>(size()); ++rank) {
    const Card& card = cards_[rank];
    peers_[rank].id = rank;
    if (rank == rank_) continue;
    const char* path = "TCP";
    if (lane_ && card.lane.place.fabric == own.lane.place.fabric) {
      lane_->add_peer(card.lane);
      peers_[rank] = {lane_.get(), card.lane.id};
      rank_of_lane_[card.lane.id] = rank;
      const bool is_fast = std::max(card.lane.place.inbox, own.lane.place.inbox) != link::Welcome::kNoInbox;
      path = is_fast ? "CnuasLink's fast path" : "CnuasLink's switch";
    } else if (verbs_ && card.adapter.link_layer == own.adapter.link_layer) {
      peers_[rank].carrier = verbs_.get();
      distant.push_back(rank);
      tell(connections[rank], bytes_of(verbs_->add_peer(rank)));
      path = "RDMA";
    }
    if (text_setting("NCCL_DEBUG") == "INFO")
      fmt::print(stderr, "cnuas: {} reaches {} through {}\n", name_of(rank_), name_of(rank), path);
  }
  if (rank_of_lane_.empty()) lane_.reset();
  if (distant.empty()) verbs_.reset();

  std::uint32_t word = 0;
  for (const GpuId rank : distant) {
    hear(connections[rank], mutable_bytes_of(word), rank, stop);
    verbs_->connect(rank, cards_[rank].adapter, word);
    tell(connections[rank], bytes_of(word));
  }
  // A packet for a queue pair that is not ready yet would cost a timeout.
  for (const GpuId rank : distant) hear(connections[rank], mutable_bytes_of(word), rank, stop);
}

std::string Mesh::name_of(int rank) const {
  const char* blade = cards_[rank].blade.data();
  return *blade == '\0' ? fmt::format("rank {}", rank) : fmt::format("rank {} (on {})", rank, blade);
}

bool Mesh::try_send(GpuId to, FrameType type, Bytes fields, Bytes data) {
  if (to == link::kTheSwitch) return lane_->try_send(to, type, fields, data);
  Peer& peer = peers_[to];
  if (peer.frames_in_all) return true;
  if (!peer.carrier->try_send(peer.id, type, fields, data)) return false;
  ++peer.frames_sent;
  return true;
}

bool Mesh::poll(const Receiver& receive) {
  const auto from_rank = [&](const Frame& frame) {
    if (frame.type == FrameType::kKeepalive) return take_notice(frame);
    ++peers_.at(frame.source).frames_received;
    receive(frame);
  };
  const auto from_lane = [&](Frame frame) {
    if (frame.source == link::kTheSwitch) return receive(frame);
    const auto rank = rank_of_lane_.find(frame.source);
    if (rank == rank_of_lane_.end()) return;
    frame.source = rank->second;
    from_rank(frame);
  };
  // Notices come first, since they explain what the other paths may be about to report.
  bool moved = sockets_->poll(std::ref(from_rank));
  try {
    if (lane_) moved |= lane_->poll(std::ref(from_lane));
  } catch (const JobError&) {
    throw;
  } catch (const std::exception& error) {
    throw JobError(Cause::kSystem, fmt::format("{}: {}", name_of(rank_), error.what()));
  }
  if (verbs_) moved |= verbs_->poll(std::ref(from_rank));
  return moved;
}

void Mesh::take_notice(const Frame& frame) {
  Peer& peer = peers_.at(frame.source);
  if (peer.frames_in_all) return;
  if (frame.payload.empty()) throw JobError(Cause::kRemote, name_of(frame.source) + " has died");
  link::FieldReader fields(frame.payload);
  if (const auto kind = fields.take<std::uint8_t>(); kind != kGoodbye)
    throw JobError(static_cast<Cause>(kind), {fields.rest().begin(), fields.rest().end()});
  peer.frames_in_all = fields.take<std::uint64_t>();
  if (verbs_) verbs_->forget(frame.source);
}

void Mesh::prepare(link::Sleep& sleep) {
  sockets_->prepare(sleep);
  if (lane_) lane_->prepare(sleep);
  if (verbs_) verbs_->prepare(sleep);
}

void Mesh::probe() {
  if (verbs_) verbs_->probe();
}

bool Mesh::has_left(int rank) const { return peers_[rank].frames_in_all == peers_[rank].frames_received; }

// Each rank passes on what it has heard, so that nobody sees its connection close before they know why.
void Mesh::announce(const JobError& error) noexcept {
  const std::string_view words = std::string_view(error.what()).substr(0, link::kMaxPieceBytes);
  for (GpuId rank = 0; rank < static_cast<GpuId>(size()); ++rank) {
    sockets_->send(rank, FrameType::kKeepalive, link::Fields().put<1>(error.cause()).bytes(),
                   {reinterpret_cast<const std::uint8_t*>(words.data()), words.size()});
  }
}

void Mesh::leave() noexcept {
  for (GpuId rank = 0; rank < static_cast<GpuId>(size()); ++rank) {
    sockets_->send(rank, FrameType::kKeepalive,
                   link::Fields().put<1>(kGoodbye).put<8>(peers_[rank].frames_sent).bytes(), {});
  }
  try {
    const Instant deadline = std::chrono::steady_clock::now() + patience();
    while ((!sockets_->is_delivered() || (verbs_ && !verbs_->is_delivered())) &&
           std::chrono::steady_clock::now() < deadline) {
      if (!poll([](const Frame&) {})) link::Sleep{1ms}.take();
    }
  } catch (const std::exception&) {
    // The job has failed, so nobody waits for the rest.
  }
  // In a guest, this waits for the frames that are still on their way to the device.
  lane_.reset();
}

bool Idleness::is_time_to_sleep() {
  if (turns_++ == 0) {
    since_ = std::chrono::steady_clock::now();
    next_probe_ = since_ + kProbeInterval;
  }
  if (turns_ > kYields) return true;
  sched_yield();
  return false;
}

link::Sleep Idleness::prepare(Mesh& mesh, Duration longest) {
  if (const Instant now = std::chrono::steady_clock::now(); now > next_probe_) {
    next_probe_ = now + kProbeInterval;
    mesh.probe();
  }
  link::Sleep sleep{longest};
  mesh.prepare(sleep);
  return sleep;
}

}  // namespace cnuas::gpu::ccl
