#include "lab/blades/host_blade.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "lab/control/log.h"
#include "rdma/host/blade_kernel.h"
#include "rdma/host/rdma_cm_device.h"
#include "rdma/host/umad_device.h"

namespace cnuas::lab {
namespace {

constexpr Duration kBootTime = std::chrono::milliseconds(500);
// Programs get this long to end after SIGTERM, and are looked for at these times.
constexpr Duration kGrace = std::chrono::seconds(5);
constexpr Duration kFirstLook = std::chrono::milliseconds(50);
constexpr Duration kBetweenLooks = std::chrono::milliseconds(200);

}  // namespace

HostBlade::HostBlade(Surroundings& surroundings, const BladePlan& plan,
                     const std::vector<rdma::Nic*>& adapters)
    : Blade(plan, adapters),
      surroundings_(surroundings),
      scheduler_(surroundings.loop.scheduler()),
      connection_manager_(scheduler_, adapters, surroundings.addresses),
      shutting_down_(scheduler_, [this] { look_for_survivors(); }) {}

HostBlade::~HostBlade() = default;

Blade::State HostBlade::state() const {
  if (!is_on_) return kills_under_way_ > 0 ? State::kStopping : State::kStopped;
  return scheduler_.now() < boot_ends_ ? State::kBooting : State::kRunning;
}

// Its programs have this whole machine.
Blade::Hardware HostBlade::hardware() const {
  return {.cpus = sysconf(_SC_NPROCESSORS_ONLN), .memory_mib = sysconf(_SC_PHYS_PAGES) * getpagesize() >> 20};
}

Blade::Entrance HostBlade::enter() {
  if (!is_on_) throw Failure("blade {0} is switched off; switch it on with `cnuas bmc power {0} on`", name());
  if (!kernel_) start_kernel();
  return {Entrance::Kind::kRoot, kernel_->spec().root};
}

void HostBlade::start_kernel() {
  const rdma::host::BladeSpec spec{.name = name(),
                                   .root = surroundings_.directory.blade(name()),
                                   .hosts_file = surroundings_.directory.hosts_file(),
                                   .adapters = adapters(),
                                   .accelerators = plan().settings.accelerators.count};
  auto kernel = std::make_unique<rdma::host::BladeKernel>(surroundings_.loop, spec);
  rdma::host::add_umad_devices(surroundings_.loop, *kernel, surroundings_.subnets.nodes_of(adapters()));
  rdma::host::add_rdma_cm_device(*kernel, connection_manager_);
  if (network_) network_->open_door(spec.root, spec.hosts_file);
  surroundings_.first_entries.notify(plan());
  kernel_ = std::move(kernel);
  log_line(fmt::format("blade {} is in use", name()));
}

std::set<pid_t> HostBlade::processes() const {
  std::set<pid_t> processes;
  if (!kernel_) return processes;
  for (const auto& file : kernel_->open_files()) processes.insert(file.process);
  return processes;
}

std::vector<rdma::cm::ListenerReport> HostBlade::listeners_on(const rdma::Nic& adapter) const {
  return connection_manager_.listeners_on(adapter);
}

void HostBlade::switch_on() {
  is_on_ = true;
  boot_ends_ = scheduler_.now() + kBootTime;
  set_links(true);
  log_line(fmt::format("blade {} is on", name()));
}

void HostBlade::switch_off() {
  shutting_down_.cancel();
  grace_ends_ = kNever;
  if (!std::exchange(is_on_, false)) return;
  set_links(false);
  kill_programs();
  log_line(fmt::format("blade {} is off", name()));
}

// A program may start another while it is being killed, so this goes on until none is found.
void HostBlade::kill_programs() {
  ++kills_under_way_;
  surroundings_.meter.signal(name(), SIGKILL, [this](bool found) {
    --kills_under_way_;
    if (found) kill_programs();
  });
}

void HostBlade::shut_down() {
  if (grace_ends_ != kNever) return;
  grace_ends_ = scheduler_.now() + kGrace;
  surroundings_.meter.signal(name(), SIGTERM, [](bool) {});
  shutting_down_.arm_after(kFirstLook);
}

void HostBlade::look_for_survivors() {
  surroundings_.meter.signal(name(), 0, [this](bool found) {
    if (grace_ends_ == kNever) return;
    if (found && scheduler_.now() < grace_ends_) return shutting_down_.arm_after(kBetweenLooks);
    switch_off();
  });
}

double HostBlade::measure_processor_load(double /*seconds*/) {
  return surroundings_.meter.busy_cores(name());
}

}  // namespace cnuas::lab
