#include "base/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"

namespace cnuas {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing {};
  if (!path_.empty() && (lstat(path_.c_str(), &existing) != 0 || S_ISREG(existing.st_mode)))
    partial_path_ = fmt::format("{}.{}.partial", path_, getpid());
  stream_.open(partial_path_.empty() ? path_ : partial_path_, std::ios::binary);
  if (!stream_) throw InputError("{}: cannot be written: {}", path_, std::strerror(errno));
}

OutputFile::~OutputFile() {
  if (!partial_path_.empty()) std::remove(partial_path_.c_str());
}

void OutputFile::commit() {
  stream_.close();
  if (!stream_ || (!partial_path_.empty() && std::rename(partial_path_.c_str(), path_.c_str()) != 0))
    throw Failure("{}: could not be written: {}", path_, std::strerror(errno));
  partial_path_.clear();
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace cnuas
