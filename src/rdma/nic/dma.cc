#include "rdma/nic/dma.h"

#include <algorithm>
#include <utility>

namespace cnuas::rdma {
namespace {

constexpr std::size_t kMaxPieces = 1024;  // AddressSpace's limit

}  // namespace

std::uint64_t total_length(std::span<const ibv_sge> buffers) {
  std::uint64_t total = 0;
  for (const ibv_sge& buffer : buffers) total += buffer.length;
  return total;
}

void DmaQueue::add(const Grant& grant, Bytes local, std::uint64_t tag) {
  const Region& region = *grant.region;
  std::uint64_t offset = grant.offset;
  for (auto end = std::ranges::upper_bound(region.extent_ends, offset); !local.empty(); ++end) {
    const Extent& extent = region.spec.extents[end - region.extent_ends.begin()];
    const std::uint64_t left_in_extent = *end - offset;
    const Bytes piece = local.first(std::min(left_in_extent, local.size()));
    add_piece(*region.spec.space, extent.address + extent.length - left_in_extent, piece, tag);
    offset += piece.size();
    local = local.subspan(piece.size());
  }
}

std::optional<Reason> DmaQueue::add(const MemoryKeys& keys, Access owner, std::span<const ibv_sge> buffers,
                                    std::uint64_t offset, Bytes local, std::uint64_t tag) {
  for (auto buffer = buffers.begin(); !local.empty(); ++buffer) {
    if (offset >= buffer->length) {
      offset -= buffer->length;
      continue;
    }
    owner.key = buffer->lkey;
    owner.address = buffer->addr + offset;
    owner.length = std::min(buffer->length - offset, local.size());
    const Grant grant = keys.check(owner);
    if (!grant) return keys.explain(owner, grant);
    add(grant, local.first(owner.length), tag);
    local = local.subspan(owner.length);
    offset = 0;
  }
  return std::nullopt;
}

void DmaQueue::add_piece(AddressSpace& space, std::uint64_t address, Bytes local, std::uint64_t tag) {
  if (&space != space_ || locals_.size() == kMaxPieces) copy_pending();
  if (fault_) return;
  space_ = &space;
  // The kernel looks up pages once for each extent, so joining them is much of the gain.
  append(extents_, {address, local.size()});
  locals_.push_back({const_cast<std::uint8_t*>(local.data()), local.size()});
  tags_.push_back(tag);
}

void DmaQueue::copy_pending() {
  if (locals_.empty()) return;
  std::uint64_t copied =
      direction_ == Direction::kToMemory ? space_->write(extents_, locals_) : space_->read(extents_, locals_);
  for (std::size_t i = 0; i < locals_.size() && !fault_; ++i) {
    if (copied < locals_[i].iov_len) fault_ = {tags_[i], space_->has_ended(), space_->reason_for_fault()};
    copied -= locals_[i].iov_len;
  }
  extents_.clear();
  locals_.clear();
  tags_.clear();
}

std::optional<DmaFault> DmaQueue::run() {
  copy_pending();
  return std::exchange(fault_, std::nullopt);
}

}  // namespace cnuas::rdma
