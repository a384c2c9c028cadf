#include "lab/blades/guest.h"

#include <cnuas_agent.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/error.h"
#include "lab/blades/agent_relay.h"
#include "lab/control/log.h"
#include "lab/control/system_hosts.h"
#include "os/process.h"
#include "rdma/function/vnic.h"

namespace cnuas::lab {
namespace {

namespace fs = std::filesystem;

rdma::function::Agents agents_of(rdma::subnet::ManagedNode* node) {
  if (node == nullptr) return {};
  return {[node](MutableBytes mad) { return node->answer_locally(mad); },
          [node](bool present) { node->agent().set_manager_present(present); }};
}

// Stands between QEMU's virtio-net and the cable. The adapter's port passes every frame through untouched.
class VirtioCable {
 public:
  VirtioCable(os::EventLoop& loop, os::Fd socket, rdma::NicPort& port)
      : port_(port),
        stream_(loop, std::move(socket), [this](Bytes waiting) { return from_guest(waiting); }),
        arrivals_(port.ethernet_observers().add([this](Bytes frame) { to_guest(frame); })) {}

 private:
  static constexpr std::size_t kLengthSize = 4;
  static constexpr std::size_t kMaxBacklog = 4 << 20;
  static constexpr std::size_t kLongestFromQemu = 128 << 10;

  std::size_t from_guest(Bytes waiting) {
    if (waiting.size() < kLengthSize) return 0;
    const auto length = load_big_endian<std::uint32_t>(waiting.data());
    if (length > kLongestFromQemu) stream_.close();
    if (waiting.size() - kLengthSize < length) return 0;
    if (length <= rdma::Frame::kMaxSize) {
      port_.send_ethernet(rdma::Frame(waiting.subspan(kLengthSize, length)));
    } else {
      port_.counters().add(rdma::NicCounter::kDropMalformed);
    }
    return kLengthSize + length;
  }

  void to_guest(Bytes frame) {
    if (stream_.backlog() > kMaxBacklog) return port_.counters().add(rdma::NicCounter::kDropNoReceive);
    std::array<std::uint8_t, kLengthSize> length{};
    store_big_endian<kLengthSize>(length.data(), frame.size());
    stream_.send(length, frame);
  }

  rdma::NicPort& port_;
  os::Stream stream_;
  Subscription arrivals_;
};

}  // namespace

// All that lasts as long as one QEMU.
struct Guest::Run {
  os::Fd qtest;
  std::optional<os::Stream> qtest_replies;
  std::optional<AgentRelay> agent;
  std::vector<std::shared_ptr<void>> parts;
  os::Fd farewell;  // the session in which the guest powers itself off

  os::Fd share_qtest() const {
    return os::Fd(os::checked(fcntl(qtest.get(), F_DUPFD_CLOEXEC, 0), "share a guest's interrupt socket"));
  }
};

Guest::Guest(os::EventLoop& loop, const BladePlan& plan, const std::vector<rdma::Nic*>& adapters,
             fs::path directory, fs::path hosts_file)
    : Blade(plan, adapters),
      loop_(loop),
      directory_(std::move(directory)),
      hosts_file_(std::move(hosts_file)) {}

Guest::~Guest() { switch_off(); }

void Guest::add_adapter(rdma::Nic& nic, rdma::subnet::ManagedNode* node) {
  nic.port().cable().set_enabled(false);
  if (nic.port().link_layer() == rdma::LinkLayer::kEthernet) nic.port().set_gids({});
  if (plan().settings.mode == BladeMode::kSoftRoce) {
    devices_.emplace_back([this, &nic](QemuCommand& command, Run& run) {
      run.parts.push_back(
          std::make_shared<VirtioCable>(loop_, command.add_virtio_net(nic.config().mac), nic.port()));
    });
    return;
  }
  add_function([this, &nic, node](pci::Link link) {
    return pci::serve(loop_, std::move(link), [&](pci::Bus& bus) {
      return rdma::function::make_vnic(loop_.scheduler(), nic, bus, agents_of(node), &peer_memory_);
    });
  });
}

void Guest::add_function(std::function<pci::Attachment(pci::Link)> attach) {
  const std::string socket = fmt::format("function{}.sock", devices_.size());
  devices_.emplace_back([this, socket, attach = std::move(attach)](QemuCommand& command, Run& run) {
    if (machine_.transport == pci::Transport::kProxy) {
      run.parts.push_back(attach({pci::Transport::kProxy, command.add_proxy_function(), run.share_qtest()}));
      return;
    }
    command.add_vfio_user_function(socket);
    const auto serve = [attach, served = std::make_shared<pci::Attachment>()](os::Fd qemu) {
      if (!*served) *served = attach({pci::Transport::kVfioUser, std::move(qemu)});
    };
    run.parts.push_back(std::make_shared<os::UnixListener>(loop_, directory_ / socket, SOCK_STREAM, serve));
  });
}

void Guest::add_shared_memory(int fd, std::uint64_t size) {
  devices_.emplace_back([fd, size](QemuCommand& command, Run&) { command.add_shared_memory(fd, size); });
}

// guest/image/init.sh reads these.
void Guest::write_settings() const {
  const fs::path settings = directory_ / kGuestSettings;
  fs::create_directories(settings);
  const auto write = [&](const char* file, std::string_view value) {
    if (!(std::ofstream(settings / file) << value << std::flush))
      os::throw_errno("write " + settings.native());
  };
  const AdapterSettings& chosen = plan().settings;
  std::string addresses;
  for (const rdma::Nic* nic : adapters()) addresses += rdma::Gid::from_ipv4(nic->config().ipv4).text() + "\n";
  write("name", name());
  write("addresses", addresses);
  write("adapter", chosen.mode == BladeMode::kSoftRoce ? name_of(chosen.mode) : name_of(chosen.link_layer));
  write("provider", chosen.guest.provider);
  write("image", machine_.image.native());
  write("work", machine_.work.native());
  if (!chosen.guest.disk.empty()) write("disk", chosen.guest.disk);
  write_system_hosts(settings / "hosts", hosts_file_);
}

void Guest::start(const Machine& machine) {
  if (pid() != 0) throw Failure("blade {0} is not stopped; `cnuas blade reset {0}` restarts it", name());
  machine_ = machine;
  write_settings();
  for (const char* log : {kConsoleLog, kQemuLog}) fs::remove(directory_ / log);

  auto run = std::make_unique<Run>();
  QemuCommand command(machine_, plan().settings.guest);
  run->agent.emplace(loop_, command.add_agent_port(), directory_ / kAgentSocket);
  if (machine_.transport == pci::Transport::kProxy) {
    run->qtest = command.add_qtest();
    run->qtest_replies.emplace(loop_, run->share_qtest(), [](Bytes replies) { return replies.size(); });
  }
  for (const auto& add_device : devices_) add_device(command, *run);

  qemu_.emplace(loop_, command.child_in(directory_), [this](int status) {
    unplug();
    log_line(fmt::format("blade {} has stopped; QEMU's status was {}", name(), status));
  });
  run_ = std::move(run);
  set_links(true);
  log_line(fmt::format("blade {} is booting in process {}", name(), pid()));
}

void Guest::switch_on() {
  if (machine_.qemu.empty()) throw Failure("its first start must be by `cnuas blade start`");
  start(machine_);
}

// A guest has no init to hear its power button, so its agent runs what one would.
void Guest::shut_down() {
  if (state() != State::kRunning) return switch_off();
  using namespace std::string_view_literals;
  static constexpr std::string_view kStrings =
      "/\0/run/cnuas/busybox\0sh\0-c\0"
      "b=/run/cnuas/busybox; echo Powering off. >/dev/console; kill -TERM -1; $b sleep 1; $b sync; "
      "$b poweroff -f\0"sv;
  const struct {
    cnuas_agent_message message{.kind = CNUAS_AGENT_START, .length = sizeof start + kStrings.size()};
    cnuas_agent_start start{.words = 4};
  } head;
  try {
    const os::Fd& session = run_->farewell = os::connect_unix(directory_ / kAgentSocket, SOCK_STREAM);
    os::checked(send(session.get(), &head, sizeof head, MSG_DONTWAIT), "reach its agent");
    os::checked(send(session.get(), kStrings.data(), kStrings.size(), MSG_DONTWAIT), "reach its agent");
  } catch (const std::system_error& error) {
    log_line(fmt::format("blade {} cannot be shut down: {}", name(), error.what()));
  }
}

// Our mapping of the guest's RAM goes first, which leaves the slow work of freeing it to QEMU's exit.
void Guest::switch_off() {
  if (pid() == 0) return;
  unplug();
  qemu_->signal(SIGKILL);
}

void Guest::unplug() {
  run_.reset();
  set_links(false);
}

Guest::State Guest::state() const {
  if (!run_) return pid() == 0 ? State::kStopped : State::kStopping;
  return run_->agent && run_->agent->ready() ? State::kRunning : State::kBooting;
}

Blade::Hardware Guest::hardware() const {
  return {.cpus = plan().settings.guest.cpus, .memory_mib = plan().settings.guest.memory_mib};
}

Blade::Entrance Guest::enter() {
  if (state() == State::kRunning) return {Entrance::Kind::kAgent, directory_ / kAgentSocket};
  throw Failure("blade {0} is not running; see `cnuas blade list`, and boot it with `cnuas blade start {0}`",
                name());
}

double Guest::measure_processor_load(double seconds) {
  const double used = pid() == 0 ? 0 : os::cpu_seconds_of(pid());
  return (used - std::exchange(cpu_seconds_, used)) / seconds / plan().settings.guest.cpus;
}

}  // namespace cnuas::lab
