#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace cnuas {

// A file that replaces an older one only once it is whole. Opening it early finds a bad path before long
// work.
class OutputFile {
 public:
  // Throws InputError if the path cannot be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes) {
    stream_.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  }
  // Throws Failure if anything could not be written.
  void commit();

 private:
  std::string path_;
  std::string partial_path_;  // empty for a device, a pipe or a link, which is written in place
  std::ofstream stream_;
};

// The same, for text that is at hand.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace cnuas
