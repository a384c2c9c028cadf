#include "lab/split/host.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "lab/control/log.h"
#include "lab/control/plan_description.h"
#include "lab/split/cables.h"
#include "lab/split/requests.h"
#include "lab/split/side_lan.h"

namespace cnuas::lab::split {
namespace {

using namespace std::chrono_literals;

// A host that comes back gives the others this long to find it, and then does without those that are lost
// too.
constexpr Duration kTimeToBeFound = 3s;
constexpr Duration kTimeToSayGoodbye = 2s;

// A host goes through these in order. It leaves the second and the third only when all have reached them.
enum class Phase : std::uint64_t {
  kMeeting,
  kMet,    // it has heard from all the others, so its cables are up
  kSwept,  // its subnet managers have been over the whole fabric
  kUp,
  kEnding,
};

struct Progress {
  Phase phase = Phase::kMeeting;
  std::uint64_t highest_fault_id = 0;
  std::uint64_t highest_journal_id = 0;
};

// From the plan and not from the file, whose comments and line ends do not matter.
mesh::Purpose purpose_of(const LabPlan& plan) {
  std::string description = fmt::format("{} {}", to_json(describe_plan(plan)), plan.subnet_manager);
  for (const BladePlan& blade : plan.blades) {
    const AcceleratorSettings& accelerators = blade.settings.accelerators;
    description += fmt::format(" {},{},{}", accelerators.count, accelerators.memory_mib,
                               static_cast<int>(accelerators.path));
  }
  return {"lab", description};
}

class Host : public Keeper {
 public:
  Host(Lab& lab, const mesh::Task& task, bool follows_first)
      : lab_(lab),
        seat_(task.seat),
        follows_first_(follows_first),
        phases_(seat_.hosts),
        mesh_(lab.loop(), task, purpose_of(lab.plan()), [this](const std::string& words) { report(words); }),
        cables_(lab.loop().scheduler(), lab.plan(), lab.fabric().switches(), mesh_),
        side_lan_(lab, mesh_),
        sessions_(lab, mesh_),
        requests_(lab, mesh_, sessions_, {[this] { cables_.announce_changes(); }, [this] { end_lab(); }}),
        step_(lab.loop().scheduler(), [this] { step(); }),
        stop_waiting_(lab.loop().scheduler(), [this] { stop_waiting(); }),
        look_at_cables_(lab.loop().scheduler(), [this] { look_at_cables(); }),
        // After the cables', so that whoever has our progress has our ports' state too.
        subscriptions_{
            mesh_.presence_observers().add([this](std::size_t host, bool present) { follow(host, present); }),
            mesh_.take<Progress>(mesh::Topic::kProgress, [this](std::size_t host, Progress progress,
                                                                Bytes) { hear(host, progress); }),
            lab.fabric().faults().ids().observers().add([this] { tell_all(); }),
            lab.journal().ids().observers().add([this] { tell_all(); })} {
    step_.arm_at_once();
    look_at_cables();
  }

  void serve(std::string_view request, const os::LineServer::Reply& reply) override {
    requests_.serve(request, reply);
  }
  void when_ready(std::function<void()> then) override { when_ready_ = std::move(then); }

 private:
  void tell(std::size_t host) {
    const Progress progress{phase_, lab_.fabric().faults().ids().highest(), lab_.journal().ids().highest()};
    mesh_.send(host, mesh::Topic::kProgress, bytes_of(progress), {});
  }

  void tell_all() {
    for (std::size_t host = 0; host < seat_.hosts; ++host) tell(host);
  }

  void enter(Phase phase) {
    if (phase <= phase_) return;
    phase_ = phase;
    tell_all();
    step_.arm_at_once();
  }

  void hear(std::size_t host, const Progress& progress) {
    lab_.fabric().faults().ids().skip_to(progress.highest_fault_id);
    lab_.journal().ids().skip_to(progress.highest_journal_id);
    if (std::exchange(phases_[host], progress.phase) == progress.phase) return;
    if (progress.phase == Phase::kEnding) end_lab();
    if (progress.phase == Phase::kUp && phase_ < Phase::kUp && !stop_waiting_.armed())
      stop_waiting_.arm_after(kTimeToBeFound);
    step_.arm_at_once();
  }

  void follow(std::size_t host, bool present) {
    phases_[host].reset();
    step_.arm_at_once();
    if (present) return tell(host);
    if (phase_ == Phase::kEnding) return;
    report(fmt::format("host {} ({}) is lost: {}", host, mesh_.name_of(host), mesh_.trouble_with(host)));
    if (follows_first_ && host == 0) {
      report("ending, because the command was on host 0");
      throw Failure("host {} has lost host 0", seat_.host);
    }
  }

  bool others_have_reached(Phase phase) const {
    for (std::size_t host = 0; host < seat_.hosts; ++host) {
      const bool counts = host != seat_.host && (mesh_.is_present(host) || waits_for_absent_);
      if (counts && phases_[host] < phase) return false;
    }
    return true;
  }

  void step() {
    if (phase_ == Phase::kMeeting && others_have_reached(Phase::kMeeting)) enter(Phase::kMet);
    if (phase_ == Phase::kMet && others_have_reached(Phase::kMet) && !std::exchange(sweeping_, true)) {
      lab_.fabric().subnets().set_managed(lab_.plan().subnet_manager);
      lab_.fabric().subnets().when_swept([this] { enter(Phase::kSwept); });
    }
    if (phase_ == Phase::kSwept && others_have_reached(Phase::kSwept)) come_up();
    if (phase_ == Phase::kEnding && others_have_reached(Phase::kEnding)) lab_.loop().stop();
  }

  void come_up() {
    step_.cancel();  // so that the daemon has said so before the next step, which may end it
    when_ready_();
    mesh_.settle();
    enter(Phase::kUp);
  }

  void stop_waiting() {
    if (phase_ == Phase::kEnding) return lab_.loop().stop();
    waits_for_absent_ = false;
    step();
  }

  // Each tells all the others before it goes, so that none takes its going for a loss.
  void end_lab() {
    if (phase_ == Phase::kEnding) return;
    // A short job can be over before a busy host has seen that it began.
    if (phase_ == Phase::kSwept) come_up();
    log_line("asked to stop");
    waits_for_absent_ = false;
    enter(Phase::kEnding);
    mesh_.flush();
    stop_waiting_.arm_after(kTimeToSayGoodbye);
  }

  // For what is done to a port through its switch's own socket.
  void look_at_cables() {
    cables_.announce_changes();
    look_at_cables_.arm_after(1s);
  }

  // To the launcher's output too, if that has room; once the lab is up, standard error is the log.
  void report(const std::string& words) const {
    if (phase_ >= Phase::kUp) log_line(words);
    const std::string line = fmt::format("cnuas: host {}: {}\n", seat_.host, words);
    if (pollfd room{console_.get(), POLLOUT, 0}; poll(&room, 1, 0) == 1)
      std::ignore = write(console_.get(), line.data(), line.size());
  }

  Lab& lab_;
  mesh::Seat seat_;
  bool follows_first_;
  os::Fd console_{fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)};
  Phase phase_ = Phase::kMeeting;
  std::vector<std::optional<Phase>> phases_;  // the others', as far as we have heard
  bool waits_for_absent_ = true;
  bool sweeping_ = false;
  std::function<void()> when_ready_;
  mesh::Mesh mesh_;
  Cables cables_;
  SideLan side_lan_;
  Sessions sessions_;
  Requests requests_;
  Timer step_;
  Timer stop_waiting_;
  Timer look_at_cables_;
  std::array<Subscription, 4> subscriptions_;
};

}  // namespace

std::unique_ptr<Keeper> make_host(Lab& lab, const mesh::Task& task, bool follows_first) {
  return std::make_unique<Host>(lab, task, follows_first);
}

}  // namespace cnuas::lab::split
