#include "lab/power/management.h"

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

Management::Management(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric, Blades& blades,
                       const Accelerators& accelerators)
    : loop_(loop),
      directory_(directory),
      plan_(fabric.plan().manage),
      blades_(blades),
      accelerators_(accelerators),
      measuring_(loop.scheduler(), [this] { measure(); }),
      ticking_(loop.scheduler(), [this] { tick(); }) {
  blades.start_metering();
  for (rdma::Switch& top : fabric.switches()) add_rack(top);
  for (RackPower& rack : racks_) {
    add_board(board_for(rack));
    add_board(board_for(rack.top()));
  }
  for (Blade& blade : blades) {
    manage::bmc::BoardSpec spec = board_for(give_power(blade, 1));
    if (const auto* guest = dynamic_cast<const Guest*>(&blade)) {
      const std::filesystem::path& home = guest->directory();
      std::filesystem::create_directories(home);
      spec.console = &consoles_.try_emplace(guest, loop, home / kConsoleSocket, home / "shared-console.sock")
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
  spec.directory = directory_.management() / "bmcs" / spec.name;
  spec.make_machine = maker_for(machine_of_bmc(plan_, spec.name));
  spec.on_death = [this](const std::string& words) { note_death(words); };
  boards_.emplace_back(loop_, std::move(spec));
}

BladePower& Management::give_power(Blade& blade, double scale) {
  return powers_.try_emplace(&blade, loop_.scheduler(), blade, accelerators_, scale).first->second;
}

void Management::add_rack(rdma::Switch& top) {
  std::vector<Blade*> members;
  double peak_watts = 0;
  for (Blade& blade : blades_) {
    if (blade.plan().rack != top.name()) continue;
    members.push_back(&blade);
    peak_watts += BladePower::peak_watts(blade);
  }
  if (members.empty()) return;

  std::vector<BladePower*> fed;
  fed.reserve(members.size());
  for (Blade* blade : members) fed.push_back(&give_power(*blade, RackPower::scale_for(peak_watts)));
  racks_.emplace_back(
      loop_, top, std::move(fed),
      manage::shelf::ShelfSpec{
          .number = static_cast<std::uint8_t>(racks_.size()),
          .directory = directory_.management() / "shelves" / top.name(),
          .firmware = os::find_beside_us("../lib/cnuas/firmware/shelf.elf", "manage").parent_path(),
          .make_emulator = plan_.shelf == ShelfEmulator::kQemu ? manage::shelf::make_qemu_emulator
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

const std::filesystem::path& Management::console_socket(const Guest& guest) const {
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
  for (auto& [guest, console] : consoles_) {
    if (guest->pid() != 0) console.connect();
  }
  for (manage::bmc::Board& board : boards_) {
    // A rack's controller starts after its modules, so that its first sweep finds them all.
    const bool waits = board.spec().kind == "rack" && !rack_named(board.spec().name).shelf().started();
    if (!waits) board.tick();
  }
}

void Management::measure() {
  measuring_.arm_after(kMeasureEvery);
  blades_.sample_load();
  for (auto& [blade, power] : powers_) power.measure();
  for (RackPower& rack : racks_) rack.update_load();
}

}  // namespace cnuas::lab
