#include <cmath>

#include "lab/control/gpu_operations.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

int percent(double share) { return static_cast<int>(std::lround(std::min(share, 1.0) * 100)); }

AcceleratorStatus describe_accelerator(const BladePlan& blade, std::uint32_t index,
                                       const gpu::rack::Board* board) {
  AcceleratorStatus status{
      .blade = blade.name, .gpu = index, .total_bytes = blade.settings.accelerators.memory_mib << 20};
  if (board == nullptr) return status;
  double load = 0;
  for (const gpu::rack::User& user : (*board)[index]) {
    if (user.pid == 0) continue;
    const double own_load = user.load_at(std::chrono::steady_clock::now());
    load += own_load;
    status.used_bytes += user.bytes;
    const std::string name(std::begin(user.name), std::ranges::find(user.name, '\0'));
    status.processes.push_back(
        {static_cast<int>(user.pid), printable_name(name), user.bytes, user.launches, percent(own_load)});
  }
  status.load_percent = percent(load);
  return status;
}

Sliced<AcceleratorList> list_accelerators(Request& request) {
  const Blade* only = request.blade_if_given();
  const std::span blades =
      only != nullptr ? std::span(&only->plan(), 1) : std::span(request.lab.plan().blades);
  // It grows without ever moving what it holds, which for a large lab would take longer than a slice.
  std::deque<AcceleratorStatus> all;
  for (const BladePlan& blade : blades) {
    for (std::uint32_t index = 0; index < blade.settings.accelerators.count; ++index)
      all.push_back(describe_accelerator(blade, index, request.lab.accelerators().board(blade)));
    co_await request.pause();
  }
  co_await request.leave_data_thread();
  AcceleratorList result;
  result.accelerators.assign(all.begin(), all.end());
  co_return result;
}

}  // namespace

void add_gpu_handlers(Handlers& all) { all.add("gpu", list_accelerators); }

}  // namespace cnuas::lab
