#pragma once

#include <filesystem>
#include <fstream>

#include "os/fd.h"

namespace cnuas::lab {

// Writes what a blade with a network of its own has for /etc/hosts: localhost, and then the lab's names.
inline void write_system_hosts(const std::filesystem::path& to, const std::filesystem::path& labs_hosts) {
  std::ofstream file(to);
  file << "127.0.0.1 localhost\n::1 localhost\n" << std::ifstream(labs_hosts).rdbuf() << std::flush;
  if (!file) os::throw_errno("write " + to.native());
}

}  // namespace cnuas::lab
