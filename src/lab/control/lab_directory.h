// The one directory that holds a lab's state. Only its owner can enter it, which keeps the lab private.
#pragma once

#include <filesystem>
#include <string>

#include "os/fd.h"

namespace cnuas::lab {

inline constexpr char kDirectoryVariable[] = "CNUAS_DIR";

class LabDirectory {
 public:
  // $CNUAS_DIR, or else one in the user's runtime directory, or else one under /tmp.
  static LabDirectory from_environment();
  // Makes a new and empty one, for a lab that lasts as long as one command.
  static LabDirectory make_temporary();

  // It need not exist. Throws Failure if it belongs to another user, since what answers there cannot be
  // trusted.
  explicit LabDirectory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path control_socket() const;
  std::filesystem::path capture_socket() const;
  std::filesystem::path log_file() const;
  std::filesystem::path hosts_file() const;
  std::filesystem::path management() const;
  std::filesystem::path blade(const std::string& name) const;
  std::filesystem::path switch_sockets(const std::string& name) const;
  std::filesystem::path peer_switch_sockets(const std::string& rack) const;

 private:
  std::filesystem::path path_;
};

// The exclusive use of a lab directory, which the kernel ends when the holder dies. Whatever an earlier lab
// left is cleared at the start, and all but the log at the end. Users' own files are never touched.
class DirectoryClaim {
 public:
  // Throws Failure if a lab is running there, or if using the directory could harm what else is in it.
  // A temporary directory goes altogether at the end.
  DirectoryClaim(LabDirectory directory, bool temporary);
  ~DirectoryClaim();

 private:
  void lock();
  void check_contents() const;

  LabDirectory directory_;
  bool temporary_;
  os::Fd lock_;
};

// Clears up after a daemon that died. Does nothing, and gives false, if a living one holds the directory.
bool clear_if_abandoned(const LabDirectory& directory, bool temporary);
// True if a lab has been started there, and has not been ended in good order.
bool holds_lab_state(const LabDirectory& directory);

}  // namespace cnuas::lab
