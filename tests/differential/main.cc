// random_calls FIRST COUNT prints that many episodes. tests/linux_comparison.py runs it on Cnuas and on
// Linux.
#include <cstdio>
#include <cstdlib>

#include "episode.h"

namespace random_calls {

bool Episode::gave(int error) {
  const char* name = strerrorname_np(std::abs(error));
  saw(error == 0 ? "ok" : name != nullptr ? name : std::to_string(error));
  return error == 0;
}

void Episode::saw(const std::string& outcome) {
  std::printf("%s = %s\n", call_.c_str(), outcome.c_str());
  call_.clear();
  is_odd_ = false;
}

}  // namespace random_calls

int main(int argc, char** argv) {
  using namespace random_calls;
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (argc != 3 || devices == nullptr || devices[0] == nullptr) return 2;
  const auto first = static_cast<std::uint32_t>(std::stoul(argv[1]));
  for (std::uint32_t number = first; number < first + std::stoul(argv[2]); ++number) {
    Adapter adapter{ibv_open_device(devices[0])};
    if (adapter.context == nullptr || ibv_query_device(adapter.context, &adapter.limits) != 0 ||
        ibv_query_gid(adapter.context, 1, 0, &adapter.link_local) != 0 ||
        ibv_query_gid(adapter.context, 1, 1, &adapter.ipv4) != 0)
      return 2;
    std::printf("episode %u\n", number);
    Episode episode(number);
    (number % 2 == 0 ? call_verbs : call_rdma_cm)(episode, adapter);
    ibv_close_device(adapter.context);
    std::fflush(stdout);
  }
  ibv_free_device_list(devices);
}
