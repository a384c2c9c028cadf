#include "rdma/nic/memory_keys.h"

namespace cnuas::rdma {
namespace {

constexpr std::uint32_t kRemoteChanges = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr std::uint32_t kRemoteRights = kRemoteChanges | IBV_ACCESS_REMOTE_READ;
constexpr std::uint32_t kSupportedRights =
    kRemoteRights | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB;
// Hints such as relaxed ordering, which an adapter is free to ignore.
constexpr std::uint32_t kOptionalRights = (1U << 30) - IBV_ACCESS_OPTIONAL_FIRST;

constexpr std::uint32_t number_of(std::uint32_t key) { return key >> 8; }

bool within(std::uint64_t address, std::uint64_t length, std::uint64_t start, std::uint64_t size) {
  return address >= start && length <= size && address - start <= size - length;
}

constexpr char kLacksAccess[] = "it lacks the access flag";
constexpr char kOutOfRange[] = "they lie outside its range";

Grant refuse(const char* reason) { return {.refusal = reason}; }

}  // namespace

const char* name_of_right(std::uint32_t right) {
  switch (right) {
    case IBV_ACCESS_LOCAL_WRITE: return "IBV_ACCESS_LOCAL_WRITE";
    case IBV_ACCESS_REMOTE_READ: return "IBV_ACCESS_REMOTE_READ";
    case IBV_ACCESS_REMOTE_ATOMIC: return "IBV_ACCESS_REMOTE_ATOMIC";
    default: return "IBV_ACCESS_REMOTE_WRITE";
  }
}

std::uint32_t MemoryKeys::add(Entry entry) {
  const std::uint32_t number = entries_.add(std::move(entry));
  return entries_.at(number).key = number << 8;
}

MemoryKeys::Entry* MemoryKeys::find(std::uint32_t key) const {
  Entry* entry = entries_.find(number_of(key));
  return entry != nullptr && entry->key == key ? entry : nullptr;
}

MemoryKeys::Entry MemoryKeys::describe(RegionSpec spec) {
  if (const std::uint32_t unknown = spec.access & ~(kSupportedRights | kOptionalRights)) {
    throw VerbError(unknown == IBV_ACCESS_ON_DEMAND ? EOPNOTSUPP : EINVAL,
                    "access flags {:#x} are not supported", unknown);
  }
  if ((spec.access & kRemoteChanges) != 0 && (spec.access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    throw VerbError(EINVAL, "remote write and atomic access need IBV_ACCESS_LOCAL_WRITE as well");
  }
  Entry entry{.pd = spec.pd,
              .rights = spec.access,
              .start = (spec.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : spec.iova};
  Region region;
  for (const Extent& extent : spec.extents) {
    if (extent.length > ~extent.address || extent.length > ~(entry.start + entry.length)) {
      throw VerbError(EINVAL, "{} bytes at {:#x} run past the end of the address space", extent.length,
                      extent.address);
    }
    region.extent_ends.push_back(entry.length += extent.length);
  }
  region.spec = std::move(spec);
  entry.backing = std::move(region);
  return entry;
}

std::uint32_t MemoryKeys::add_region(RegionSpec spec) { return add(describe(std::move(spec))); }

std::uint32_t MemoryKeys::add_fast_region(std::uint32_t pd, std::uint32_t max_extents) {
  if (max_extents == 0) throw VerbError(EINVAL, "a region for fast registration needs room for a page");
  return add({.pd = pd, .backing = Region{.max_fast_extents = max_extents}});
}

const char* MemoryKeys::register_fast(const SendRequest& request, std::uint32_t pd) {
  const SendRequest::Binding& wanted = request.binding;
  Entry* entry = entries_.find(number_of(wanted.new_key));
  const auto* region = entry == nullptr ? nullptr : std::get_if<Region>(&entry->backing);
  if (region == nullptr || entry->pd != pd || region->max_fast_extents == 0)
    return "there is no such region for fast registration in this protection domain";
  if (!request.pages.space) return "only a kernel may use fast registration";
  if (region->spec.space) return "the region must be invalidated before it is registered again";
  const std::uint32_t room = region->max_fast_extents;
  if (request.pages.extents.size() > room) return "it has more pages than the region was made for";
  try {
    // Without windows, nothing can be left pointing into the region when it is invalidated.
    *entry = describe({pd, wanted.access & ~std::uint32_t{IBV_ACCESS_MW_BIND}, wanted.address,
                       request.pages.space, request.pages.extents});
  } catch (const VerbError&) {
    return "its access flags or its addresses make no sense";
  }
  entry->key = wanted.new_key;
  std::get<Region>(entry->backing).max_fast_extents = room;
  return nullptr;
}

std::uint32_t MemoryKeys::add_window(std::uint32_t pd, ibv_mw_type type) {
  return add({.pd = pd, .backing = Window{.type = type}});
}

std::uint32_t MemoryKeys::remove_region(std::uint32_t key) {
  Entry& entry = entries_.at(number_of(key));
  const auto* region = std::get_if<Region>(&entry.backing);
  if (region == nullptr) throw VerbError(EINVAL, "key {:#x} is a window, not a region", key);
  if (region->bound_windows != 0) {  // IBA 10.6.7.2.6
    throw VerbError(EBUSY, "{} memory windows are still bound to region {:#x}", region->bound_windows, key);
  }
  const std::uint32_t pd = entry.pd;
  entries_.erase(number_of(key));
  return pd;
}

std::uint32_t MemoryKeys::remove_window(std::uint32_t key) {
  Entry& entry = entries_.at(number_of(key));
  auto* window = std::get_if<Window>(&entry.backing);
  if (window == nullptr) throw VerbError(EINVAL, "key {:#x} is a region, not a window", key);
  unbind(*window);
  const std::uint32_t pd = entry.pd;
  entries_.erase(number_of(key));
  return pd;
}

Grant MemoryKeys::check(const Access& access) const {
  const Entry* entry = find(access.key);
  if (entry == nullptr) return refuse("no region or window has that key");
  if (entry->pd != access.pd) return refuse("it belongs to another protection domain");

  Grant grant{.region = std::get_if<Region>(&entry->backing), .offset = access.address - entry->start};
  if (const auto* window = std::get_if<Window>(&entry->backing)) {
    if ((access.rights & kRemoteRights) == 0) return refuse("a window's key cannot be used as an lkey");
    if (window->region == nullptr) return refuse("the window is not bound");
    if (window->type == IBV_MW_TYPE_2 && window->qp != access.qp) {
      return refuse("the window is bound to another queue pair");
    }
    grant.region = window->region;
    grant.offset += window->region_offset;
  }
  if ((access.rights & ~entry->rights) != 0) return refuse(kLacksAccess);
  if (!within(access.address, access.length, entry->start, entry->length)) {
    return refuse(kOutOfRange);
  }
  return grant;
}

Reason MemoryKeys::explain(const Access& access, const Grant& refused) const {
  const std::string words = fmt::format("key {:#x} does not cover {} bytes at {:#x}: {}", access.key,
                                        access.length, access.address, refused.refusal);
  const Entry* entry = find(access.key);
  if (refused.refusal == kOutOfRange)
    return {Cause::kBadRange,
            fmt::format("{}, which is {} bytes at {:#x}", words, entry->length, entry->start)};
  if (refused.refusal == kLacksAccess)
    return {Cause::kMissingAccess,
            fmt::format("{} {}, having only {:#x}", words, name_of_right(access.rights), entry->rights)};
  return {Cause::kBadKey, words};
}

// IBA C10-72 for the protection domain, o10-36.2.2 for a type 1 window, o10-37.2.30 and o10-37.2.40 for a
// type 2 window, and C10-73 to C10-75 for the region's rights and range.
const char* MemoryKeys::bind(const SendRequest::Binding& binding, std::uint32_t pd, std::uint32_t qp) {
  // Only the number counts: the program's idea of the last byte runs ahead of binds still in the queue.
  Entry* entry = entries_.find(number_of(binding.window_key));
  auto* window = entry == nullptr ? nullptr : std::get_if<Window>(&entry->backing);
  if (window == nullptr || entry->pd != pd) return "there is no such window in this protection domain";
  const bool zero_based = (binding.access & IBV_ACCESS_ZERO_BASED) != 0;
  if (window->type == IBV_MW_TYPE_1 && zero_based) return "a type 1 window cannot be zero-based";
  if (window->type == IBV_MW_TYPE_2) {
    if (window->region != nullptr) return "a type 2 window must be invalidated before it is bound again";
    if (binding.length == 0) return "a type 2 window cannot be bound to no bytes";
  }

  Window bound{.type = window->type, .qp = qp};
  if (binding.length != 0) {
    Entry* target = find(binding.region_key);
    bound.region = target == nullptr ? nullptr : std::get_if<Region>(&target->backing);
    if (bound.region == nullptr || target->pd != pd)
      return "there is no such region in this protection domain";
    if ((target->rights & IBV_ACCESS_MW_BIND) == 0) return "the region lacks IBV_ACCESS_MW_BIND";
    if ((binding.access & kRemoteChanges) != 0 && (target->rights & IBV_ACCESS_LOCAL_WRITE) == 0) {
      return "the window would allow writes, but the region lacks IBV_ACCESS_LOCAL_WRITE";
    }
    if (!within(binding.address, binding.length, target->start, target->length)) {
      return "the window would reach outside the region";
    }
    bound.region_offset = binding.address - target->start;
    ++bound.region->bound_windows;
  }
  unbind(*window);
  *window = bound;
  entry->key = (entry->key & ~0xFFU) | (binding.new_key & 0xFF);
  entry->rights = binding.access & kRemoteRights;
  entry->start = zero_based ? 0 : binding.address;
  entry->length = binding.length;
  return nullptr;
}

const char* MemoryKeys::invalidate(std::uint32_t key, std::uint32_t pd) {
  Entry* entry = find(key);
  if (entry == nullptr || entry->pd != pd) return "there is no such key in this protection domain";
  if (const auto* region = std::get_if<Region>(&entry->backing); region && region->max_fast_extents != 0) {
    *entry = {.key = key, .pd = pd, .backing = Region{.max_fast_extents = region->max_fast_extents}};
    return nullptr;
  }
  auto* window = std::get_if<Window>(&entry->backing);
  // IBA o10-37.2.26
  if (window == nullptr || window->type != IBV_MW_TYPE_2)
    return "only a type 2 window or a fast registration can be invalidated";
  unbind(*window);
  return nullptr;
}

void MemoryKeys::unbind(Window& window) {
  if (window.region != nullptr) --window.region->bound_windows;
  window.region = nullptr;
}

}  // namespace cnuas::rdma
