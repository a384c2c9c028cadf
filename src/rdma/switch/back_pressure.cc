#include "rdma/switch/back_pressure.h"

#include <utility>

namespace cnuas::rdma {

void BackPressure::hold(std::size_t entry, std::size_t exit) {
  Exit& blocked = exits_[exit];
  if (!blocked.subscription)
    blocked.subscription = switch_.port(exit).credit_observers().add([this, exit] { release(exit); });
  if (!blocked.held_entries.insert(entry).second) return;
  ++holds_[entry];
  switch_.port(entry).hold_back_ethernet(true);
}

void BackPressure::release(std::size_t exit) {
  if (switch_.port(exit).is_held_back()) return;
  for (const std::size_t entry : std::exchange(exits_[exit].held_entries, {})) {
    if (--holds_[entry] == 0) switch_.port(entry).hold_back_ethernet(false);
  }
}

}  // namespace cnuas::rdma
