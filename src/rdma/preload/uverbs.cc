#include "rdma/preload/uverbs.h"

#include <rdma/ib_user_verbs.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstring>

#include "os/device_memory.h"
#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/file_pages.h"
#include "rdma/preload/mappings.h"
#include "rdma/preload/memory_link.h"
#include "rdma/preload/trace.h"

namespace cnuas::rdma::preload {

constinit thread_local std::optional<AcknowledgedEvents> events_of_queue_being_destroyed;

namespace {

constexpr std::uint32_t kExtendedCreateCq = IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ;
constexpr std::size_t kHeaderSize = sizeof(ib_uverbs_cmd_hdr);
constexpr std::size_t kExtendedHeaderSize = kHeaderSize + sizeof(ib_uverbs_ex_cmd_hdr);

std::uint32_t number_of(std::span<const char> command) { return field_at<std::uint32_t>(command, 0); }

int completion_channel_of(std::span<const char> command) {
  switch (number_of(command)) {
    case IB_USER_VERBS_CMD_CREATE_CQ:
      return field_at<int>(command, kHeaderSize + offsetof(ib_uverbs_create_cq, comp_channel));
    case kExtendedCreateCq:
      return field_at<int>(command, kExtendedHeaderSize + offsetof(ib_uverbs_ex_create_cq, comp_channel));
    default: return -1;
  }
}

std::uint64_t resolve_device_memory(std::uint64_t start, std::uint64_t length) {
  void* runtime = dlopen(os::kDeviceRuntime, RTLD_LAZY | RTLD_NOLOAD);
  if (runtime == nullptr) return 0;
  auto* resolve = reinterpret_cast<os::DeviceMemoryResolver*>(dlsym(runtime, os::kDeviceMemoryResolver));
  dlclose(runtime);
  return resolve != nullptr ? resolve(start, length) : 0;
}

ssize_t register_memory(OpenFile& file, std::span<const char> command) {
  const auto start = field_at<std::uint64_t>(command, kHeaderSize + offsetof(ib_uverbs_reg_mr, start));
  const auto length = field_at<std::uint64_t>(command, kHeaderSize + offsetof(ib_uverbs_reg_mr, length));
  const auto access =
      field_at<std::uint32_t>(command, kHeaderSize + offsetof(ib_uverbs_reg_mr, access_flags));
  const bool writable = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0;
  const host::PageRange pages = host::PageRange::covering(start, length);
  host::Request request{.call = host::Call::kWrite};
  if (!pages.empty() && os::may_be_device_pointer(start))
    request.address = resolve_device_memory(start, length);
  const bool is_ours = request.address == 0;
  if (is_ours && !can_be_pinned(pages, writable)) request.argument = host::kCannotBePinned;
  if (const ssize_t error = share_memory(file); error < 0) return error;
  if (is_ours && request.argument == 0 && may_have_mapped_file(pages)) request.argument = host::kMayBeOnFiles;
  const ssize_t result = call(file, {.request = request, .body = command});
  if (result >= 0 && is_ours) after_registering(pages);
  if (result >= 0 && request.argument == host::kMayBeOnFiles) {
    const auto* response = static_cast<const ib_uverbs_reg_mr_resp*>(field_at<void*>(command, kHeaderSize));
    show_files_to_lab(file, response->mr_handle, pages);
  }
  return result;
}

// What the lab held has gone with it, so destroying succeeds and the program can clean up.
bool destroy_without_lab(std::span<const char> command) {
  const auto& events = events_of_queue_being_destroyed;
  void* response = field_at<void*>(command, kHeaderSize);
  switch (number_of(command)) {
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DEALLOC_MW:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_DETACH_MCAST: return true;
    case IB_USER_VERBS_CMD_DESTROY_CQ:
      if (!events) return false;
      *static_cast<ib_uverbs_destroy_cq_resp*>(response) = {events->completion, events->asynchronous};
      return true;
    case IB_USER_VERBS_CMD_DESTROY_QP:
    case IB_USER_VERBS_CMD_DESTROY_SRQ:
      if (!events) return false;
      *static_cast<std::uint32_t*>(response) = events->asynchronous;
      return true;
    default: return false;
  }
}

ssize_t run_command(OpenFile& file, std::span<const char> command) {
  if (number_of(command) == IB_USER_VERBS_CMD_REG_MR) return register_memory(file, command);
  const host::Request request{.call = host::Call::kWrite};
  const int channel = completion_channel_of(command);
  const ssize_t result =
      call(file, {.request = request, .body = command, .descriptors = {&channel, channel < 0 ? 0U : 1U}});
  if (number_of(command) == IB_USER_VERBS_CMD_DEREG_MR) after_deregistering();
  return result == -EIO && file.lab_is_gone && destroy_without_lab(command) ? std::ssize(command) : result;
}

}  // namespace

bool is_doorbell(std::span<const char> command) {
  return number_of(command) == IB_USER_VERBS_CMD_POST_SEND && command.size() > kHeaderSize &&
         field_at<std::uint32_t>(command, kHeaderSize + offsetof(ib_uverbs_post_send, wr_count)) == 0;
}

ssize_t ring_doorbell(OpenFile& file, std::span<const char> command) {
  const auto qp = field_at<std::uint32_t>(command, kHeaderSize + offsetof(ib_uverbs_post_send, qp_handle));
  if (qp >= host::Doorbells::kMaxHandle) return -EINVAL;
  if (file.lab_is_gone) return -EIO;
  if (!file.doorbells->is_open(qp)) return write_verbs_command(file, command);
  if (file.doorbells->ring(qp)) {
    eventfd_write(file.doorbell, 1);
    // The daemon may have been woken onto this core, and the program may go on to spin on its memory.
    sched_yield();
  }
  return std::ssize(command);
}

ssize_t write_verbs_command(OpenFile& file, std::span<const char> command) {
  const ssize_t result = run_command(file, command);
  if (is_tracing()) trace_command(command, result);
  return result;
}

}  // namespace cnuas::rdma::preload
