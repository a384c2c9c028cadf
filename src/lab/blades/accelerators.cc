#include "lab/blades/accelerators.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "lab/blades/guest.h"
#include "lab/control/blade_environment.h"
#include "lab/control/log.h"
#include "os/child.h"
#include "os/process.h"

namespace cnuas::lab {
namespace {

using gpu::rack::Board;
using gpu::rack::Handover;

std::filesystem::path rack_program() { return os::own_executable().parent_path() / "cnuas-gpud"; }

class SharedBoard {
 public:
  SharedBoard()
      : file_(os::checked(memfd_create("cnuas-gpu-board", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a board")) {
    os::checked(ftruncate(file(), sizeof(Board)), "size a board");
    // Programs get the file too, and shrinking it would kill the daemon.
    os::checked(fcntl(file(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL), "seal a board");
    memory_ = mmap(nullptr, sizeof(Board), PROT_READ, MAP_SHARED, file(), 0);
    if (memory_ == MAP_FAILED) os::throw_errno("map a board");
  }
  ~SharedBoard() { munmap(memory_, sizeof(Board)); }

  int file() const { return file_.get(); }
  const Board* board() const { return static_cast<const Board*>(memory_); }

 private:
  os::Fd file_;
  void* memory_;
};

// Holds an accelerator's lifeline, and shows the memory that comes back on it to the guest's adapters.
class Aperture {
 public:
  Aperture(os::EventLoop& loop, os::Fd lifeline, pci::GuestMemory& bus, std::uint32_t index)
      : lifeline_(std::move(lifeline)), bus_(bus), range_{gpu::rack::aperture_of(index), 0} {
    watch_.emplace(loop, lifeline_.get(), EPOLLIN, [this](std::uint32_t) {
      std::vector<os::Fd> memory;
      os::receive_with_fds(lifeline_.get(), mutable_bytes_of(range_.length), memory);
      if (!memory.empty()) bus_.add(range_, memory.front().get(), 0);
      watch_.reset();
    });
  }
  ~Aperture() { bus_.remove(range_); }

 private:
  os::Fd lifeline_;
  pci::GuestMemory& bus_;
  pci::Range range_;
  std::optional<os::Watch> watch_;
};

}  // namespace

struct Accelerators::Rack {
  Rack(os::EventLoop& loop, const std::function<void()>& on_end) {
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_SEQPACKET);
    socket = std::move(ends.first);
    process.emplace(loop, os::ChildSpec{.command = {rack_program()}, .input = ends.second.get()},
                    [on_end](int) { on_end(); });
  }

  os::Fd socket;
  std::map<const BladePlan*, SharedBoard> boards;
  std::optional<os::Child> process;
};

Accelerators::Accelerators(os::EventLoop& loop, const LabPlan& plan, const LabDirectory& directory)
    : loop_(loop), plan_(plan), directory_(directory) {}
Accelerators::~Accelerators() = default;

void Accelerators::hand_over(const BladePlan& blade, Handover handover, std::vector<int> fds) {
  try {
    os::find_beside_us(rack_program().filename(), "build gpu");
    if (!racks_.contains(blade.rack)) {
      racks_.emplace(blade.rack, std::make_unique<Rack>(loop_, [this, rack = blade.rack] {
                       log_line(fmt::format("the accelerator process of rack '{}' has ended", rack));
                       racks_.erase(rack);
                     }));
    }
    Rack& rack = *racks_[blade.rack];
    handover.blade = static_cast<std::uint32_t>(&blade - plan_.blades.data());
    handover.accelerators = blade.settings.accelerators.count;
    handover.memory_bytes = blade.settings.accelerators.memory_mib << 20;
    directory_.blade(blade.name)
        .native()
        .copy(handover.blade_directory.data(), handover.blade_directory.size() - 1);
    fds.insert(fds.begin(), rack.boards[&blade].file());
    os::checked(os::send_with_fds(rack.socket.get(),
                                  {reinterpret_cast<const std::uint8_t*>(&handover), sizeof handover}, fds),
                "reach the rack's accelerator process");
  } catch (const std::exception& error) {
    log_line(fmt::format("blade {} cannot have its accelerators: {}", blade.name, error.what()));
  }
}

void Accelerators::listen(const BladePlan& blade, const std::filesystem::path& directory) {
  listeners_.push_back(std::make_unique<os::UnixListener>(
      loop_, directory / kAcceleratorSocket, SOCK_SEQPACKET,
      [this, &blade](os::Fd program) { hand_over(blade, {}, {program.get()}); }));
}

void Accelerators::add_to(Guest& guest, const BladePlan& blade) {
  if (!std::filesystem::exists(rack_program())) return;
  for (std::uint32_t index = 0; index < blade.settings.accelerators.count; ++index) {
    guest.add_function(
        [this, &guest, &blade, index](const pci::Link& link) { return attach(guest, blade, index, link); });
  }
}

pci::Attachment Accelerators::attach(Guest& guest, const BladePlan& blade, std::uint32_t index,
                                     const pci::Link& link) {
  std::pair<os::Fd, os::Fd> lifeline = os::make_socket_pair(SOCK_SEQPACKET);
  const bool is_proxy = link.transport == pci::Transport::kProxy;
  std::vector<int> fds{lifeline.second.get(), link.socket.get()};
  if (is_proxy) fds.push_back(link.qtest.get());
  hand_over(blade,
            {.kind = is_proxy ? Handover::Kind::kProxyLink : Handover::Kind::kVfioUserLink,
             .linked_accelerator = index},
            fds);
  return std::make_shared<Aperture>(loop_, std::move(lifeline.first), guest.peer_memory(), index);
}

const Board* Accelerators::board(const BladePlan& blade) const {
  const auto rack = racks_.find(blade.rack);
  if (rack == racks_.end()) return nullptr;
  const auto found = rack->second->boards.find(&blade);
  return found != rack->second->boards.end() ? found->second.board() : nullptr;
}

}  // namespace cnuas::lab
