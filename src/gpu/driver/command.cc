#include "gpu/driver/command.h"

#include <cstring>
#include <thread>

#include "gpu/driver/peers.h"

namespace cnuas::gpu::driver {
namespace {

// A pattern is written from a buffer of this size.
constexpr std::uint64_t kPatternBytes = 1 << 20;

std::byte* on_host(std::uint64_t address) { return reinterpret_cast<std::byte*>(address); }

void write(const End& end, std::uint64_t address, std::span<const std::byte> bytes) {
  end.session ? end.session->device().write(address, bytes)
              : void(std::memmove(on_host(address), bytes.data(), bytes.size()));
}

void run(const KernelLaunch& launch, Session& session) {
  const auto turn =
      launch.is_cooperative ? std::unique_lock(session.cooperative_turn) : std::unique_lock<std::mutex>();
  session.launch(launch.call, launch.arguments);
}

void run(const Copy& copy, Session& /*session*/) {
  const auto& [to, from, extent] = copy;
  std::optional<PeerCopier> peers;
  for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    const std::uint64_t target = to.address(row, extent), source = from.address(row, extent);
    if (!from.session) {
      write(to, target, {on_host(source), extent.width});
    } else if (!to.session) {
      from.session->device().read({on_host(target), extent.width}, source);
    } else if (to.session == from.session) {
      to.session->device().copy(target, source, extent.width);
    } else {
      if (!peers) peers.emplace(to.session->device(), from.session->device());
      peers->copy(target, source, extent.width);
    }
  }
}

void run(const Fill& fill, Session& /*session*/) {
  const auto& [to, extent, pattern] = fill;
  std::vector<std::byte> repeated(pattern.size() > 1 ? std::min(extent.width, kPatternBytes) : 0);
  for (std::size_t at = 0; at < repeated.size(); ++at) repeated[at] = pattern[at % pattern.size()];
  for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    const std::uint64_t target = to.address(row, extent);
    if (pattern.size() > 1) {
      for (std::uint64_t done = 0; done < extent.width; done += repeated.size())
        write(to, target + done, std::span(repeated).first(std::min(repeated.size(), extent.width - done)));
    } else if (to.session) {
      to.session->device().fill(target, pattern[0], extent.width);
    } else {
      std::memset(on_host(target), static_cast<int>(pattern[0]), extent.width);
    }
  }
}

// A thread that waits for a command runs it, but a program's callback must not find itself on its own thread.
void run(const HostCall& call, Session& session) {
  session.flush_printed();
  const auto call_back = [&] {
    Driver::is_in_callback() = true;
    call.function(session.fault());
    Driver::is_in_callback() = false;
  };
  CommandQueue::is_on_a_queues_thread() ? call_back() : std::thread(call_back).join();
}

void run(const Timestamp& stamp, Session& /*session*/) { *stamp.time = std::chrono::steady_clock::now(); }

void run(const WaitForMark& wait, Session& /*session*/) { wait.mark.wait(); }

// Nothing tells of a write by a kernel, an adapter or the host, so this looks again and again.
void run(const WaitForValue& wait, Session& session) {
  const auto address = reinterpret_cast<std::uint64_t>(wait.word.rows.first);
  for (; session.fault() == cudaSuccess; std::this_thread::sleep_for(std::chrono::microseconds(20))) {
    std::uint64_t value = 0;
    (wait.word.session ? *wait.word.session : session)
        .device()
        .read(std::as_writable_bytes(std::span(&value, 1)).first(wait.bytes), address);
    if (wait.passes(value)) return;
  }
}

void run(const LibraryWork& work, Session& /*session*/) { work(); }

void run(const Cleanup& cleanup, Session& /*session*/) { cleanup.work(); }

}  // namespace

void carry_out(const Command& command, Session& session) {
  const auto* call = std::get_if<HostCall>(&command);
  if (session.fault() == cudaSuccess || std::holds_alternative<Cleanup>(command) ||
      (call != nullptr && call->runs_after_fault))
    std::visit([&](const auto& kind) { run(kind, session); }, command);
}

}  // namespace cnuas::gpu::driver
