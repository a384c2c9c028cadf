#include "gpu/link/endpoint.h"

#include <atomic>

#include "base/error.h"

namespace cnuas::gpu::link {
namespace {

template <typename Word>
Word apply_to(std::atomic_ref<Word> word, Atomic::Kind kind, Word operand, Word expected) {
  switch (kind) {
    case Atomic::Kind::kSwap: return word.exchange(operand);
    case Atomic::Kind::kCompareSwap: word.compare_exchange_strong(expected, operand); return expected;
    case Atomic::Kind::kAdd: return word.fetch_add(operand);
    case Atomic::Kind::kAnd: return word.fetch_and(operand);
    case Atomic::Kind::kOr: return word.fetch_or(operand);
    case Atomic::Kind::kXor: return word.fetch_xor(operand);
    default: return word.load();
  }
}

}  // namespace

std::uint64_t apply_atomically(std::uint8_t* place, const Atomic& atomic) {
  const auto as = [&]<typename Word>(Word) -> std::uint64_t {
    return apply_to(std::atomic_ref(*reinterpret_cast<Word*>(place)), atomic.kind,
                    static_cast<Word>(atomic.operand), static_cast<Word>(atomic.expected));
  };
  return atomic.bytes == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

void Endpoint::queue(GpuId peer, const Outgoing& outgoing) {
  if (outgoing.unfinished != nullptr) ++*outgoing.unfinished;
  peers_[peer].outgoing.push_back(outgoing);
  ++unsent_;
}

void Endpoint::request(GpuId peer, const Outgoing& outgoing, MutableBytes answer, std::size_t& unfinished) {
  queue(peer, outgoing);
  peers_[peer].awaited.push_back({answer, &++unfinished});
}

void Endpoint::write(GpuId peer, std::uint64_t address, Bytes data, std::size_t& unfinished) {
  queue(peer, {.address = address, .data = data, .unfinished = &unfinished});
}

void Endpoint::read(GpuId peer, std::uint64_t address, MutableBytes data, std::size_t& unfinished) {
  request(peer, {FrameType::kData, Purpose::kRead, address, Fields().put<8>(data.size())}, data, unfinished);
}

void Endpoint::apply(GpuId peer, std::uint64_t address, const Atomic& atomic, MutableBytes previous,
                     std::size_t& unfinished) {
  const Fields terms =
      Fields().put<1>(atomic.kind).put<1>(atomic.bytes).put<8>(atomic.operand).put<8>(atomic.expected);
  if (previous.empty())
    return queue(peer, {FrameType::kAtomic, Purpose::kWrite, address, terms, {}, &unfinished});
  request(peer, {FrameType::kAtomic, Purpose::kRead, address, terms}, previous, unfinished);
}

void Endpoint::ring(GpuId peer, std::uint64_t bell, std::uint64_t value, std::size_t& unfinished) {
  queue(peer, {FrameType::kDoorbell, Purpose::kRing, bell, Fields().put<8>(value), {}, &unfinished});
}

std::optional<std::uint64_t> Endpoint::take_ring(GpuId peer, std::uint64_t bell) {
  auto& rings = peers_[peer].rings;
  const auto first = rings.lower_bound(bell);
  if (first == rings.end() || first->first != bell) return std::nullopt;
  return rings.extract(first).mapped();
}

bool Endpoint::send_some() {
  bool moved = false;
  for (auto peer = peers_.begin(); unsent_ != 0 && peer != peers_.end(); ++peer) {
    while (!peer->second.outgoing.empty() && send_piece(peer->first, peer->second.outgoing)) moved = true;
  }
  return moved;
}

bool Endpoint::send_piece(GpuId peer, std::deque<Outgoing>& queued) {
  Outgoing& next = queued.front();
  Fields fields = Fields().put<1>(next.purpose).put<8>(next.address);
  for (const std::uint8_t byte : next.more.bytes()) fields.put<1>(byte);
  const Bytes piece = next.data.first(std::min(next.data.size(), kMaxPieceBytes));
  if (!carrier_.try_send(peer, next.type, fields.bytes(), piece)) return false;
  next.address += piece.size();
  next.data = next.data.subspan(piece.size());
  if (!next.data.empty()) return true;
  if (next.unfinished != nullptr) --*next.unfinished;
  queued.pop_front();
  --unsent_;
  return true;
}

bool Endpoint::receive_some() {
  return carrier_.poll([this](const Frame& frame) { receive(frame); });
}

void Endpoint::receive(const Frame& frame) {
  FieldReader fields(frame.payload);
  const auto purpose = fields.take<Purpose>();
  const auto address = fields.take<std::uint64_t>();
  const GpuId peer = frame.source;
  if (!fields.whole() || frame.type > FrameType::kAtomic || frame.destination == kBroadcast) return;
  if (frame.type == FrameType::kAtomic) {
    if (serve_atomic(peer, purpose, address, fields)) return;
  } else if (purpose == Purpose::kWrite) {
    if (std::uint8_t* place = locate_(address, fields.rest().size()))
      return void(std::copy(fields.rest().begin(), fields.rest().end(), place));
  } else if (purpose == Purpose::kRead) {
    const auto bytes = fields.take<std::uint64_t>();
    if (const std::uint8_t* place = bytes != 0 ? locate_(address, bytes) : nullptr;
        place != nullptr || bytes == 0)
      return queue(peer, {.purpose = Purpose::kReply, .data = {place, bytes}});
  } else if (purpose == Purpose::kReply) {
    return take_reply(peer, fields.rest());
  } else if (purpose == Purpose::kRing) {
    return void(peers_[peer].rings.emplace(address, fields.take<std::uint64_t>()));
  } else if (purpose == Purpose::kRefusal) {
    throw Failure("endpoint {} refused an access at {:#x}, which is outside the memory that it shares", peer,
                  address);
  }
  queue(peer, {.purpose = Purpose::kRefusal, .address = address});
}

bool Endpoint::serve_atomic(GpuId peer, Purpose purpose, std::uint64_t address, FieldReader& fields) {
  const Atomic atomic{fields.take<Atomic::Kind>(), fields.take<std::uint8_t>(), fields.take<std::uint64_t>(),
                      fields.take<std::uint64_t>()};
  if (!fields.whole() || (atomic.bytes != 4 && atomic.bytes != 8)) return false;
  std::uint8_t* place = locate_(address, atomic.bytes);
  if (place == nullptr || reinterpret_cast<std::uintptr_t>(place) % atomic.bytes != 0) return false;
  const std::uint64_t previous = apply_atomically(place, atomic);
  if (purpose != Purpose::kRead) return true;
  // The reply is data, as a read of the place would have given it.
  Outgoing reply{.purpose = Purpose::kReply};
  for (const std::uint8_t byte : bytes_of(previous).first(atomic.bytes)) reply.more.put<1>(byte);
  queue(peer, reply);
  return true;
}

void Endpoint::take_reply(GpuId peer, Bytes data) {
  std::deque<Awaited>& awaited = peers_[peer].awaited;
  if (awaited.empty() || data.size() > awaited.front().rest.size())
    throw Failure("endpoint {} sent data that nobody asked for", peer);
  MutableBytes& rest = awaited.front().rest;
  std::copy(data.begin(), data.end(), rest.begin());
  rest = rest.subspan(data.size());
  if (!rest.empty()) return;
  --*awaited.front().unfinished;
  awaited.pop_front();
}

}  // namespace cnuas::gpu::link
