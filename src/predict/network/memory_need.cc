#include "predict/network/memory_need.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "predict/network/port.h"
#include "predict/network/rota.h"

namespace cnuas::predict {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

std::int64_t free_on_the_machine() {
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (std::int64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) return kib << 10;
  }
  return kUnlimited;
}

// What a group uses is mostly cache that it would give up, so only its limit counts.
std::int64_t limit_of_control_groups() {
  std::ifstream groups("/proc/self/cgroup");
  std::int64_t least = kUnlimited;
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      if (std::int64_t bytes = 0; std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> bytes)
        least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

std::int64_t left_of_the_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return std::max<std::int64_t>(0, static_cast<std::int64_t>(limit.rlim_cur) - pages * getpagesize());
}

}  // namespace

std::int64_t memory_needed(const Topology& topology, const NetworkSettings& settings, std::int64_t messages) {
  // The rank's event, the pair's entry, the notices and the places in lists.
  constexpr std::int64_t kBesideEachFlow = 300;
  // An array that doubles is on average this much larger than its content, with the old one beside it.
  constexpr std::int64_t kSlack = 2;
  const std::int64_t flows = messages * (settings.queue_pairs == 1 ? 1 : settings.queue_pairs + 1);
  // With the smallest log or ring of reports.
  const std::int64_t for_extension =
      settings.transports.front().is_extended() ? kSlack * sizeof(Extension) + 256 : 0;
  const std::int64_t for_flows =
      flows * (kSlack * (sizeof(Flow) + sizeof(Sender) + sizeof(Receiver)) + kBesideEachFlow + for_extension);
  const std::int64_t for_each_port =
      sizeof(Port) + sizeof(PortDetails) + 2 * sizeof(PortCounters) +
      settings.traffic_classes() * (sizeof(Queue) + sizeof(Headroom) + sizeof(Rota));
  return for_flows + topology.ports() * for_each_port;
}

std::int64_t memory_available() {
  return std::min({free_on_the_machine(), limit_of_control_groups(), left_of_the_address_space()});
}

}  // namespace cnuas::predict
