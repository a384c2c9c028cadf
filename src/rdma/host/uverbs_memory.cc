// The commands for protection domains, memory regions and memory windows.
#include "rdma/host/uverbs_file.h"

namespace cnuas::rdma::host {
namespace {

// What Linux says when it comes to pin the pages (ib_umem_get).
std::optional<VerbError> refusal_to_pin(Extent bytes, bool is_mapped) {
  const PageRange pages = PageRange::covering(bytes.address, bytes.length);
  if (pages.empty() && bytes.length == 0)
    return VerbError(EINVAL, "a region of no bytes at {:#x} has no page", bytes.address);
  if (pages.empty()) {
    return VerbError(EINVAL, "{} bytes at {:#x} run past the end of the address space", bytes.length,
                     bytes.address);
  }
  if (is_mapped && pages.end <= kEndOfAddresses) return std::nullopt;
  return VerbError(
      EFAULT, "{} bytes at {:#x} are not all mapped with the rights asked for, or pass the end of their file",
      bytes.length, bytes.address);
}

}  // namespace

void UverbsFile::share_memory(SystemCall& call) {
  std::vector<os::Fd>& descriptors = call.descriptors();
  if (descriptors.empty()) throw VerbError(EMFILE, "the process's memory socket did not arrive");
  descriptors.resize(2);
  std::erase_if(processes_, [](const auto& entry) { return entry.second->has_hung_up(); });
  processes_[call.caller()] = std::make_shared<ProcessMemory>(
      loop_, call.caller(), call.request().address, std::move(descriptors[0]), std::move(descriptors[1]));
  call.finish(0);
}

void UverbsFile::watch_file(SystemCall& call) {
  const std::shared_ptr<FileGuard>& guard =
      regions_.at(static_cast<std::uint32_t>(call.request().argument)).guard;
  FilePages pages;
  if (!guard || call.descriptors().empty() || call.body().size() != sizeof pages) return call.finish(-EINVAL);
  std::memcpy(static_cast<void*>(&pages), call.body().data(), sizeof pages);
  guard->watch(call.descriptors().front(), pages);
  call.finish(0);
}

void UverbsFile::allocate_pd(Command command) {
  command.require_room(sizeof(ib_uverbs_alloc_pd_resp));
  command.respond(bytes_of(ib_uverbs_alloc_pd_resp{.pd_handle = pds_.add({nic_.allocate_pd()})}));
}

void UverbsFile::free_pd(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_dealloc_pd>().pd_handle;
  nic_.free_pd(pds_.at(handle).number);
  pds_.erase(handle);
}

void UverbsFile::register_region(Command command) {
  const auto request = command.fields<ib_uverbs_reg_mr>();
  command.require_room(sizeof(ib_uverbs_reg_mr_resp));
  const auto process = processes_.find(command.call().caller());
  if (process == processes_.end()) throw VerbError(EFAULT, "the process has not shared its memory");
  if (request.start % kPageSize != request.hca_va % kPageSize) {
    throw VerbError(EINVAL, "the address {:#x} and the iova {:#x} must be equally far into a page",
                    request.start, request.hca_va);
  }
  const std::uint64_t device_memory = command.call().request().address;
  const Extent bytes{device_memory != 0 ? device_memory : request.start, request.length};
  const std::uint64_t flags = command.call().request().argument;
  const std::optional<VerbError> refusal = refusal_to_pin(bytes, (flags & kCannotBePinned) == 0);
  auto guard = (flags & kMayBeOnFiles) != 0 ? std::make_shared<FileGuard>(process->second) : nullptr;
  auto pages =
      std::make_unique<ProcessMemory::Pin>(process->second, refusal ? Extent{} : bytes, device_memory != 0);
  const std::uint32_t key =
      nic_.register_region({.pd = pds_.at(request.pd_handle).number,
                            .access = request.access_flags,
                            .iova = request.hca_va,
                            .space = guard ? std::shared_ptr<AddressSpace>(guard) : process->second,
                            .extents = pages->extents()});
  // Only now, since Linux looks at the domain and the flags before the pages.
  if (refusal) {
    nic_.deregister_region(key);
    throw VerbError(*refusal);
  }
  command.respond(bytes_of(ib_uverbs_reg_mr_resp{
      .mr_handle = regions_.add({std::move(pages), std::move(guard), key}), .lkey = key, .rkey = key}));
}

void UverbsFile::deregister_region(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_dereg_mr>().mr_handle;
  nic_.deregister_region(regions_.at(handle).number);
  regions_.erase(handle);
}

void UverbsFile::allocate_window(Command command) {
  const auto request = command.fields<ib_uverbs_alloc_mw>();
  command.require_room(sizeof(ib_uverbs_alloc_mw_resp));
  if (request.mw_type != IBV_MW_TYPE_1 && request.mw_type != IBV_MW_TYPE_2) {
    throw VerbError(EINVAL, "a window is of type 1 or 2, not {}", request.mw_type);
  }
  const std::uint32_t key =
      nic_.allocate_window(pds_.at(request.pd_handle).number, static_cast<ibv_mw_type>(request.mw_type));
  command.respond(bytes_of(ib_uverbs_alloc_mw_resp{.mw_handle = windows_.add({key}), .rkey = key}));
}

void UverbsFile::free_window(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_dealloc_mw>().mw_handle;
  nic_.free_window(windows_.at(handle).number);
  windows_.erase(handle);
}

}  // namespace cnuas::rdma::host
