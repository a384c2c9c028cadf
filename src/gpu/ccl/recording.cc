#include "gpu/ccl/recording.h"

#include <fmt/core.h>

#include <atomic>
#include <set>

#include "gpu/ccl/settings.h"

namespace cnuas::gpu::ccl {
namespace {

std::atomic<Instant> last_end;

std::FILE* open_notes() {
  const std::string path = text_setting(kRecordVariable);
  if (path.empty()) return nullptr;
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr) os::throw_errno("record to " + path);
  return file;
}

std::FILE* notes() {
  static std::FILE* const kFile = open_notes();
  return kFile;
}

}  // namespace

void start_recording() {
  if (notes() != nullptr) last_end = std::chrono::steady_clock::now();
}

Recording::Recording(const Mesh& mesh, const std::vector<Operation>& batch) {
  if (notes() == nullptr) return;
  std::set<int> launched;
  for (int rank = 0; rank < mesh.size(); ++rank) launched.insert(mesh.card(rank).launched_as);
  const bool consecutive = *launched.rbegin() - *launched.begin() == mesh.size() - 1;
  Duration gap = std::chrono::steady_clock::now() - last_end.load();
  const auto note = [&](const char* name, std::size_t bytes) {
    fmt::print(notes(), "{} {} {} {:d} {}\n", name, bytes, mesh.size(), consecutive,
               std::exchange(gap, {}).count());
  };

  constexpr std::array kNames{"all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce"};
  std::set<int> receivers;
  std::size_t sent_bytes = 0;
  for (const Operation& operation : batch) {
    const Signature& signature = operation.signature;
    if (signature.is_collective()) {
      note(kNames.at(static_cast<std::size_t>(signature.kind)),
           std::max(signature.input_bytes(signature.root, mesh.size()),
                    signature.output_bytes(signature.root, mesh.size())));
    } else {
      if (signature.kind == Kind::kSend) receivers.insert(signature.root);
      sent_bytes += signature.input_bytes(mesh.rank(), mesh.size());
    }
  }
  if (std::ssize(receivers) == mesh.size()) {
    note("all_to_all", sent_bytes);
  } else if (!std::ranges::all_of(batch,
                                  [](const Operation& each) { return each.signature.is_collective(); })) {
    note("send_receive", sent_bytes);
  }
  if (std::fflush(notes()) != 0) os::throw_errno("record the job's collectives");
}

Recording::~Recording() { start_recording(); }

}  // namespace cnuas::gpu::ccl
