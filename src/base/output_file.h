// The one way in which our programs write a file for their user.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas {

// A file that replaces an older one only once it is whole. Until then it has no name, so a program that is
// killed leaves nothing behind. Links to the older file, its mode and its owner are kept. A device or a pipe
// is written in place. Opening it early finds a bad path before long work.
class OutputFile {
 public:
  // Throws InputError if the path cannot be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Never throws: commit() reports the first failure.
  void write(std::string_view bytes);
  // For a log that is of use as far as it goes, such as a capture. Shows what has been written under the
  // file's name, unless that would cost an older file. Throws as commit() does.
  void show_progress();
  // Throws Failure if anything could not be written; an older file is then as it was.
  void commit();
  // In place of commit(), for when an older file would pass for this one. Gives whether there was one.
  bool remove_older();

 private:
  void open_destination();
  void send(std::string_view bytes);
  void flush();
  void take_name();
  [[noreturn]] void fail(int error) const;

  std::string path_;
  std::filesystem::path target_;  // where the links lead; empty while bytes go straight to their place
  int file_ = -1;
  std::string unsent_;
  int error_ = 0;
};

// The same, for text that is at hand.
void write_file(const std::string& path, std::string_view bytes);

// Runs every step, so that an output which fails does not cost the others. Throws the first failure, and
// prints any different ones.
void write_each(const std::vector<std::function<void()>>& steps);

}  // namespace cnuas
