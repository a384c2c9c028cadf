#include "manage/shelf/shelf.h"

#include <algorithm>

namespace cnuas::manage::shelf {
namespace {

constexpr std::uint16_t kMainsVolts = 230;

}  // namespace

struct Shelf::Module {
  const Slot& slot;
  std::size_t index;
  State state = State::kPulled;
  Fault fault = Fault::kNone;
  std::optional<os::UnixListener> bus_socket, backplane_socket;
  std::optional<os::SerialLine> bus, backplane;
  std::vector<std::uint8_t> unfinished;
  std::optional<Outputs> outputs;  // none until the firmware has spoken
  std::optional<Inputs> told;
};

Shelf::Shelf(os::EventLoop& loop, const ShelfSpec& spec)
    : loop_(loop),
      number_(spec.number),
      segment_(loop.scheduler()),
      monitor_(loop.scheduler(), segment_),
      pty_(loop, segment_),
      tcp_(loop, segment_) {
  std::filesystem::create_directories(spec.directory);
  emulator_ = spec.make_emulator({loop, spec.directory, spec.firmware, spec.on_death});
  for (const Slot& slot : slots()) {
    Module& module = *modules_.emplace_back(new Module{.slot = slot, .index = modules_.size()});
    const auto lost = [this, &module] { disconnect(module, State::kDead); };
    const auto speak = [this, &module](Bytes bytes) {
      if (module.state == State::kRunning) segment_.send_from_node(module.slot.address, bytes);
    };
    const auto report = [this, &module](Bytes bytes) { hear(module, bytes); };
    module.bus_socket.emplace(loop, spec.directory / (slot.name + kBusSuffix), SOCK_STREAM,
                              [this, &module, speak](os::Fd uart) {
                                if (module.state == State::kStarting)
                                  module.bus.emplace(loop_, std::move(uart), speak);
                              });
    module.backplane_socket.emplace(loop, spec.directory / (slot.name + kBackplaneSuffix), SOCK_STREAM,
                                    [this, &module, report, lost](os::Fd uart) {
                                      if (module.state == State::kStarting)
                                        module.backplane.emplace(loop_, std::move(uart), report, lost);
                                    });
    insert(module.index);
  }
}

Shelf::~Shelf() = default;

bool Shelf::ready() {
  ready_ = ready_ || std::ranges::all_of(readings(), [](const auto& reading) { return reading.has_value(); });
  return ready_;
}

Readings Shelf::readings() const {
  Readings heard = monitor_.readings();
  // A module's last reply can still be on the wire when it goes, and be overheard afterwards.
  for (std::size_t module = 0; module < kModules; ++module) {
    if (state(module) == State::kPulled || state(module) == State::kDead) heard[module].reset();
  }
  return heard;
}

Shelf::State Shelf::state(std::size_t module) const { return modules_[module]->state; }
Fault Shelf::fault(std::size_t module) const { return modules_[module]->fault; }

void Shelf::pull(std::size_t index) {
  Module& module = *modules_[index];
  if (module.state == State::kPulled) return;
  emulator_->stop(module.slot.name);
  module.bus.reset();
  module.backplane.reset();
  module.fault = Fault::kNone;
  disconnect(module, State::kPulled);
}

void Shelf::insert(std::size_t index) {
  Module& module = *modules_[index];
  if (module.state == State::kStarting || module.state == State::kRunning) return;
  pull(index);
  module.state = State::kStarting;
  emulator_->start(module.slot.name, {module.slot.address, module.slot.number, module.slot.role, number_});
}

void Shelf::disconnect(Module& module, State state) {
  module.state = state;
  module.unfinished.clear();
  module.outputs.reset();
  module.told.reset();
  segment_.detach_node(module.slot.address);
  monitor_.forget(module.index);
  balance_and_read_again();
}

void Shelf::hear(Module& module, Bytes bytes) {
  for (const std::uint8_t byte : bytes) {
    module.unfinished.push_back(byte);
    if (module.unfinished.size() < sizeof(Outputs)) continue;
    module.outputs = Outputs{static_cast<Outputs::Offer>(module.unfinished[0]), module.unfinished[1]};
    module.unfinished.clear();
    if (module.outputs->offer == Outputs::kStarting) module.told.reset();
  }
  if (module.state == State::kStarting && module.outputs && module.outputs->offer != Outputs::kStarting) {
    module.state = State::kRunning;
    segment_.attach_node(module.slot.address, [&module](Bytes request) {
      if (module.bus) module.bus->send(request);
    });
    const auto running = [](const auto& other) { return other->state == State::kRunning; };
    if (!started_ && std::ranges::all_of(modules_, running)) {
      started_ = true;
      monitor_.start();
    }
  }
  balance();
}

void Shelf::set_fault(std::size_t module, Fault fault) {
  modules_[module]->fault = fault;
  balance_and_read_again();
}

void Shelf::set_mains(bool on) {
  mains_ = on;
  balance_and_read_again();
}

void Shelf::set_battery_speed(std::uint16_t speed) {
  battery_speed_ = speed;
  balance();
}

void Shelf::set_demand(std::uint32_t watts) {
  if (std::exchange(demand_, watts) != watts) balance();
}

void Shelf::balance_and_read_again() {
  balance();
  if (started_) monitor_.refresh();
}

void Shelf::balance() {
  Inputs inputs{.mains_volts = mains_ ? kMainsVolts : std::uint16_t{0}, .battery_speed = battery_speed_};
  for (const auto& module : modules_) {
    if (!module->outputs) continue;
    inputs.charging_watts += module->outputs->charging_watts;
    if (module->outputs->offer != Outputs::kRatedPower) continue;
    ++(module->slot.role == Role::kPsu ? inputs.psus_sharing : inputs.bbus_sharing);
  }

  // The rack was running before its modules were emulated, so their start is no outage.
  const bool was_live = live_;
  const int carriers = inputs.psus_sharing + (live_ ? inputs.bbus_sharing : 0);
  if (started_) live_ = carriers > 0 && static_cast<double>(demand_) <= carriers * double{kRatedWatts};
  inputs.load_watts = started_ ? load() : 0;

  for (const auto& module : modules_) {
    inputs.fault = module->fault;
    if (!module->outputs || !module->backplane || module->told == inputs) continue;
    module->told = inputs;
    module->backplane->send(bytes_of(inputs));
  }
  if (live_ != was_live) bus_observers_.notify();
}

}  // namespace cnuas::manage::shelf
