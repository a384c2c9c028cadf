#include "rdma/function/driver_memory.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace cnuas::rdma::function {
namespace {

static_assert(sizeof(cnuas_extent) == sizeof(Extent));

class GuestSpace final : public AddressSpace {
 public:
  GuestSpace(const pci::GuestMemory& ram, const pci::GuestMemory* peers) : ram_(ram), peers_(peers) {}

  std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) override {
    return copy(from, to, false);
  }
  std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) override {
    return copy(to, from, true);
  }

 private:
  std::uint64_t copy(std::span<const Extent> extents, std::span<const iovec> locals, bool to_guest) const {
    std::uint64_t copied = 0;
    auto next_local = locals.begin();
    MutableBytes local;
    for (Extent left : extents) {
      while (left.length != 0) {
        for (; local.empty(); ++next_local)
          local = {static_cast<std::uint8_t*>(next_local->iov_base), next_local->iov_len};
        const pci::Range wanted{left.address, std::min(left.length, local.size())};
        MutableBytes guest = ram_.prefix(wanted);
        if (guest.empty() && peers_ != nullptr) guest = peers_->prefix(wanted);
        if (guest.empty()) return copied;
        std::memcpy(to_guest ? guest.data() : local.data(), to_guest ? local.data() : guest.data(),
                    guest.size());
        local = local.subspan(guest.size());
        left = {left.address + guest.size(), left.length - guest.size()};
        copied += guest.size();
      }
    }
    return copied;
  }

  const pci::GuestMemory& ram_;
  const pci::GuestMemory* peers_;
};

bool has_changed(std::uint32_t& shared, std::uint32_t& seen) {
  const std::uint32_t now = std::atomic_ref(shared).load(std::memory_order_relaxed);
  return std::exchange(seen, now) != now;
}

}  // namespace

// Each side writes its own word and then reads the other's, so with a fence between, one of them must see.
Arming GuestRing::take_arming() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const bool solicited = has_changed(header().arm_solicited, arm_solicited_);
  if (has_changed(header().arm_any, arm_any_)) return Arming::kForAny;
  return solicited ? Arming::kForSolicited : Arming::kNo;
}

void GuestRing::want_doorbell(bool wanted) {
  std::atomic_ref(header().doorbell_wanted).store(wanted ? 1 : 0, std::memory_order_relaxed);
  if (wanted) std::atomic_thread_fence(std::memory_order_seq_cst);
}

DriverMemory::DriverMemory(const pci::GuestMemory& ram, const pci::GuestMemory* peers)
    : ram_(ram), space_(std::make_shared<GuestSpace>(ram, peers)) {}

bool DriverMemory::read_extents(const cnuas_extents& list, std::uint32_t limit,
                                std::vector<Extent>& extents) const {
  if (list.count > limit) return false;
  extents.resize(list.count);
  return ram_.read(list.address,
                   {reinterpret_cast<std::uint8_t*>(extents.data()), list.count * sizeof(Extent)});
}

Lease DriverMemory::lease(std::size_t& left, std::size_t amount, const char* what) {
  if (amount > left) throw VerbError(ENOMEM, "the guest has too many {}", what);
  left -= amount;
  return {&left, [amount](std::size_t* ration) { *ration += amount; }};
}

GuestRing DriverMemory::take_ring(const cnuas_ring_spec& spec, RingShape shape, std::uint32_t max_depth) {
  if (shape.depth > max_depth || spec.slot_size != shape.slot_size) {
    throw VerbError(EINVAL, "a ring of {} slots of {} bytes is not allowed; the most is {}, of {} bytes",
                    shape.depth, spec.slot_size, max_depth, shape.slot_size);
  }
  std::vector<Extent> extents;
  require(read_extents(spec.pages, CNUAS_MAX_EXTENTS, extents), "a ring's list of pages cannot be read");
  Lease mappings = lease(mappings_left_, extents.size() > 1 ? extents.size() : 0, "scattered rings");
  std::vector<pci::Range> pages;
  pages.reserve(extents.size());
  for (const Extent& extent : extents) pages.push_back({extent.address, extent.length});
  pci::View view = ram_.view(pages);
  require(view.bytes.size() >= shape.memory_size(), "a ring's pages are too few, or not whole pages of RAM");
  return {std::move(view), std::move(mappings), shape};
}

}  // namespace cnuas::rdma::function
