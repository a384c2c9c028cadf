// pinning_check [ucx | libfabric | libfabric-undone | untraceable] [GoogleTest's options]
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <sys/prctl.h>
#include <ucm/api/ucm.h>

#include <cstring>

#include "images.h"
#include "registered.h"

namespace {

using verbs_check::require;

// Both libraries hook munmap by writing a jump over its start.
std::string start_of_munmap() { return {static_cast<const char*>(dlsym(RTLD_NEXT, "munmap")), 13}; }

// They are not linked, since merely loading UCX installs its hooks.
#define IN_LIBRARY(library, name)       \
  (reinterpret_cast<decltype(&(name))>( \
      require(dlsym(require(dlopen(library, RTLD_NOW), library), #name), #name)))
#define IN_LIBFABRIC(name) IN_LIBRARY("libfabric.so.1", name)

void hook_with_ucx() {
  const auto ignore = [](ucm_event_type_t, ucm_event_t*, void*) {};
  const ucs_status_t status =
      IN_LIBRARY("libucs.so.0", ucm_set_event_handler)(UCM_EVENT_VM_UNMAPPED, 0, ignore, nullptr);
  require(status == UCS_OK ? 0 : EIO, "UCX's hooks");
}

fid_domain* hook_with_libfabric() {
  setenv("FI_MR_CACHE_MONITOR", "memhooks", 1);
  fi_info* hints = IN_LIBFABRIC(fi_dupinfo)(nullptr);
  hints->fabric_attr->prov_name = strdup("verbs");
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  hints->ep_attr->type = FI_EP_MSG;
  hints->mode = FI_CONTEXT | FI_RX_CQ_DATA;
  fi_info* found = nullptr;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  require(-IN_LIBFABRIC(fi_getinfo)(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &found), "fi_getinfo");
  require(-IN_LIBFABRIC(fi_fabric)(found->fabric_attr, &fabric, nullptr), "fi_fabric");
  require(-fi_domain(fabric, found, &domain, nullptr), "fi_domain");
  return domain;
}

// As an accelerator's memory does, this leaves no free address near the libraries.
void crowd_the_libraries() {
  for (std::size_t size = std::size_t{4} << 30; size >= pinning_check::kPage; size /= 2) {
    const auto reserve = [size] {
      return mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    };
    for (int more = 0; more < 4; ++more) require(reserve() == MAP_FAILED ? errno : 0, "mmap");
  }
}

void hook_with(std::string_view library) {
  const std::string before = start_of_munmap();
  fid_domain* domain = nullptr;
  if (library == "ucx") {
    hook_with_ucx();
  } else {
    domain = hook_with_libfabric();
  }
  require(start_of_munmap() == before ? ENOSYS : 0, "hooking munmap");
  if (library != "libfabric-undone") return;
  require(-fi_close(&domain->fid), "fi_close");
  require(start_of_munmap() == before ? 0 : EBUSY, "unhooking munmap");
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::string_view company = argc > 1 ? argv[1] : "";
  if (company == pinning_check::kStrangerArgument) return pinning_check::be_stranger();
  if (company == "untraceable") {
    // The lab then has only the /proc/self/mem that it is given.
    prctl(PR_SET_DUMPABLE, 0);
  } else if (!company.empty()) {
    hook_with(company);
  }
  crowd_the_libraries();
  return RUN_ALL_TESTS();
}
