#include "lab/management.h"

#include <algorithm>

#include "lab/lab.h"
#include "lab/log.h"
#include "os/process.h"

namespace cnuas::lab {
namespace {

constexpr Duration kMeasureEvery = std::chrono::seconds(1);

}  // namespace

Management::Management(Lab& lab)
    : lab_(lab),
      meter_(lab.loop(), lab.directory()),
      measuring_(lab.loop().scheduler(), [this] { measure(); }) {
  for (rdma::Switch& top : lab.switches()) add_rack(top);
  for (Blade& blade : lab.blades()) {
    if (blade.power == nullptr) blade.power = &blades_.emplace_back(lab, blade, meter_, 1);
  }
  measuring_.arm_after(kMeasureEvery);
}

Management::~Management() = default;

void Management::add_rack(rdma::Switch& top) {
  std::vector<Blade*> members;
  double peak_watts = 0;
  for (Blade& blade : lab_.blades()) {
    if (blade.plan->rack != top.name()) continue;
    members.push_back(&blade);
    peak_watts += BladePower::peak_watts(blade);
  }
  if (members.empty()) return;

  std::vector<BladePower*> fed;
  for (Blade* blade : members) {
    blade->power = &blades_.emplace_back(lab_, *blade, meter_, RackPower::scale_for(peak_watts));
    fed.push_back(blade->power);
  }
  racks_.emplace_back(
      lab_.loop(), top, std::move(fed),
      manage::shelf::ShelfSpec{
          .number = static_cast<std::uint8_t>(racks_.size()),
          .directory = lab_.directory().management() / "shelves" / top.name(),
          .firmware = os::find_beside_us("../lib/cnuas/firmware/shelf.elf", "manage").parent_path(),
          .make_emulator = manage::shelf::make_qemu_emulator,
          .on_death = [this, rack = top.name()](const std::string& words) {
            note_death(fmt::format("in rack {}, {}", rack, words));
          }});
}

void Management::note_death(const std::string& words) {
  log_line(words);
  if (failure_.empty() && !awaited().empty()) failure_ = words;
}

RackPower& Management::rack_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const RackPower& rack : racks_) names.emplace_back(rack.name());
  return racks_[index_of_name("managed rack", name, names)];
}

std::vector<std::string> Management::awaited() {
  std::vector<std::string> parts;
  for (RackPower& rack : racks_) {
    if (!rack.shelf().ready()) parts.push_back(fmt::format("rack {}'s shelf", rack.name()));
  }
  return parts;
}

void Management::measure() {
  measuring_.arm_after(kMeasureEvery);
  if (std::ranges::any_of(lab_.blades(), [](const Blade& blade) { return blade.kernel != nullptr; })) {
    meter_.sample();
  }
  for (BladePower& blade : blades_) blade.measure();
  for (RackPower& rack : racks_) rack.update_load();
}

}  // namespace cnuas::lab
