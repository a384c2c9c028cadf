#include "gpu/ccl/recording.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>

#include "gpu/ccl/settings.h"

namespace cnuas::gpu::ccl {
namespace {

std::atomic<Instant> last_end;
std::atomic<std::uint64_t> batches;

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

bool write_line(const std::string& line) {
  return std::fputs((line + '\n').c_str(), notes()) >= 0 && std::fflush(notes()) == 0 &&
         std::ferror(notes()) == 0;
}

}  // namespace

void start_recording() {
  if (notes() != nullptr) last_end = std::chrono::steady_clock::now();
}

Recording::Recording(const Mesh& mesh, const std::vector<Operation>& batch) {
  if (notes() == nullptr) return;
  name_ = fmt::format("{}.{}", getpid(), batches++);
  const Duration gap = std::chrono::steady_clock::now() - last_end.load();
  std::string line = fmt::format("begin {} {} {} {}", name_, gap.count(), mesh.card(0).nonce, mesh.size());
  for (int rank = 0; rank < mesh.size(); ++rank) line += fmt::format(" {}", mesh.card(rank).launched_as);
  line += fmt::format(" {}", batch.size());
  for (const Operation& operation : batch) {
    const Signature& signature = operation.signature;
    line += fmt::format(" {} {} {}", static_cast<int>(signature.kind), signature.root, signature.bytes());
  }
  if (!write_line(line)) os::throw_errno("record the job's collectives");
}

// If this line is lost, the next batch fails.
Recording::~Recording() {
  if (name_.empty()) return;
  write_line("end " + name_);
  start_recording();
}

}  // namespace cnuas::gpu::ccl
