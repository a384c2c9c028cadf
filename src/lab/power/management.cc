#include "lab/power/management.h"

#include <algorithm>

#include "lab/control/log.h"
#include "lab/power/boards.h"
#include "os/process.h"

namespace cnuas::lab {
namespace {

constexpr Duration kMeasureEvery = std::chrono::seconds(1);
constexpr Duration kTickEvery = std::chrono::milliseconds(100);

manage::bmc::MachineMaker maker_for(const std::string& machine) {
  if (machine == kOnHost) return manage::bmc::host_processes();
  if (machine == kOnAst2600) return manage::bmc::ast2600_with_our_image();
  return manage::bmc::ast2600_with_flash(machine);
}

}  // namespace

Management::Management(Lab& lab)
    : lab_(lab),
      meter_(lab.loop(), lab.directory()),
      measuring_(lab.loop().scheduler(), [this] { measure(); }),
      ticking_(lab.loop().scheduler(), [this] { tick(); }) {
  for (rdma::Switch& top : lab.switches()) add_rack(top);
  for (RackPower& rack : racks_) {
    add_board(board_for(rack));
    add_board(board_for(rack.top()));
  }
  for (Blade& blade : lab.blades()) {
    if (blade.power == nullptr) blade.power = &blades_.emplace_back(lab, blade, meter_, 1);
    manage::bmc::BoardSpec spec = board_for(blade);
    if (blade.guest) {
      const std::filesystem::path& directory = blade.guest->directory();
      std::filesystem::create_directories(directory);
      spec.console =
          &consoles_
               .try_emplace(&blade, lab.loop(), directory / kConsoleSocket, directory / "shared-console.sock")
               .first->second;
    }
    add_board(std::move(spec));
  }
  measuring_.arm_after(kMeasureEvery);
  ticking_.arm_at_once();
}

// The BMCs all end at once, rather than each in its turn.
Management::~Management() {
  for (manage::bmc::Board& board : boards_) board.stop();
}

void Management::add_board(manage::bmc::BoardSpec spec) {
  spec.directory = lab_.directory().management() / "bmcs" / spec.name;
  spec.make_machine = maker_for(machine_of_bmc(lab_.plan().manage, spec.name));
  spec.on_death = [this](const std::string& words) { note_death(words); };
  boards_.emplace_back(lab_.loop(), std::move(spec));
}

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
          .make_emulator = lab_.plan().manage.shelf == ShelfEmulator::kQemu
                               ? manage::shelf::make_qemu_emulator
                               : manage::shelf::make_renode_emulator,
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

manage::bmc::Board& Management::board_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const manage::bmc::Board& board : boards_) names.emplace_back(board.spec().name);
  return boards_[index_of_name("BMC", name, names)];
}

const std::filesystem::path& Management::console_socket(const Blade& guest) const {
  return consoles_.at(&guest).shared_socket();
}

std::vector<std::string> Management::awaited() {
  std::vector<std::string> parts;
  for (RackPower& rack : racks_) {
    if (!rack.shelf().ready()) parts.push_back(fmt::format("rack {}'s shelf", rack.name()));
  }
  for (const manage::bmc::Board& board : boards_) {
    if (!board.has_run()) parts.push_back("the BMC " + board.spec().name);
  }
  return parts;
}

void Management::tick() {
  ticking_.arm_after(kTickEvery);
  for (auto& [blade, console] : consoles_) {
    if (blade->guest->pid() != 0) console.connect();
  }
  for (manage::bmc::Board& board : boards_) {
    // A rack's controller starts after its modules, so that its first sweep finds them all.
    const bool waits = board.spec().kind == "rack" && !rack_named(board.spec().name).shelf().started();
    if (!waits) board.tick();
  }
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
