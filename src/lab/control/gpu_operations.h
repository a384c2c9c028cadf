// `cnuas gpu`.
#pragma once

#include "base/record.h"

namespace cnuas::lab {

struct GpuProcess {
  int pid = 0;
  std::string name;
  std::uint64_t used_bytes = 0;
  std::uint64_t launches = 0;
  int load_percent = 0;
};

struct AcceleratorStatus {
  std::string blade;
  std::uint32_t gpu = 0;
  std::uint64_t used_bytes = 0;
  std::uint64_t total_bytes = 0;
  int load_percent = 0;
  std::vector<GpuProcess> processes;
};

struct AcceleratorList {
  std::vector<AcceleratorStatus> accelerators;
};

}  // namespace cnuas::lab
