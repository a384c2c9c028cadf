#include "gpu/access/discovery.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <random>
#include <sstream>
#include <utility>

#include "base/number_text.h"
#include "base/spelling.h"
#include "gpu/device/context.h"
#include "gpu/rack/protocol.h"

namespace cnuas::gpu {
namespace {

// Nothing if the back end is absent. A blade may be present and have no accelerators.
using Finding = std::optional<std::vector<Found>>;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Finding if_any(std::vector<Found> found) { return found.empty() ? Finding() : std::move(found); }
Finding find_pci() { return if_any(find_pci_functions()); }
Finding find_host() { return if_any(find_host_module()); }

Finding find_blade() {
  const std::string socket = environment(rack::kSocketVariable);
  return socket.empty() ? Finding() : find_on_blade(socket);
}

Finding find_arena() {
  const auto bytes = static_cast<std::uint64_t>(
                         setting("CNUAS_GPU_MEMORY_MIB", rack::kDefaultMemoryMib, 1, rack::kMaxMemoryMib))
                     << 20;
  const Found arena{"arena", [bytes](std::uint64_t first_address) {
                      return std::make_unique<Context>(make_arena(bytes), first_address);
                    }};
  return std::vector(static_cast<std::size_t>(setting("CNUAS_GPU_COUNT", 1, 0, rack::kMaxPerBlade)), arena);
}

std::vector<Found> find_all() {
  const std::pair<std::string_view, Finding (*)()> back_ends[] = {
      {"pci", find_pci}, {"host", find_host}, {"blade", find_blade}, {"arena", find_arena}};
  const std::string wanted = environment("CNUAS_GPU_BACKEND");
  std::vector<std::string_view> names;
  for (const auto& [name, find] : back_ends) {
    names.push_back(name);
    if (!wanted.empty() && wanted != name) continue;
    if (Finding found = find()) return std::move(*found);
    if (wanted == name) {
      throw DeviceError(Status::kNoDevice,
                        fmt::format("CNUAS_GPU_BACKEND: the back end '{}' is not present here", name));
    }
  }
  throw DeviceError(Status::kNoDevice, fmt::format("CNUAS_GPU_BACKEND: there is no back end {}; {}",
                                                   quote_word(wanted), suggest_spelling(wanted, names)));
}

std::array<char, 16> uuid_of(const Found& found) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string identity = fmt::format("{} {} {}", host.data(), found.back_end, found.slot);
  std::array<char, 16> bytes{};
  std::seed_seq seed(identity.begin(), identity.end());
  std::ranges::generate(bytes,
                        [random = std::mt19937(seed)]() mutable { return static_cast<char>(random()); });
  return bytes;
}

}  // namespace

double setting(const char* name, double fallback, double least, double most) {
  const std::string text = environment(name);
  if (text.empty()) return fallback;
  if (const auto value = number_within(text, least, most)) return *value;
  throw DeviceError(Status::kNoDevice,
                    fmt::format("{}: {} is not a number from {} to {}", name, quote_word(text), least, most));
}

std::vector<Found> discover_all_devices() {
  std::vector<Found> all = find_all();
  for (int slot = 0; Found & found : all) {
    found.slot = slot++;
    found.uuid = uuid_of(found);
  }
  return all;
}

std::vector<Found> discover_devices() {
  std::vector<Found> all = discover_all_devices();
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  // As in CUDA, the list ends at the first entry that names no device.
  std::vector<Found> visible;
  std::istringstream entries(list);
  for (std::size_t index = 0; entries >> index && index < all.size() && all[index].open; entries.ignore(1)) {
    visible.push_back(std::exchange(all[index], {}));
  }
  return visible;
}

}  // namespace cnuas::gpu
