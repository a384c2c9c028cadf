// The directory through which tasks find one another: `key` has their secret, and `hostN` where each listens.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>

#include "os/fd.h"

namespace cnuas::mesh {

using Key = std::array<std::uint8_t, 32>;

class MeetingPlace {
 public:
  // Makes the directory and the key unless they are there, and takes this host's place until destroyed.
  // Throws InputError if others could read the key or write there, and Failure if the place is taken.
  MeetingPlace(const std::filesystem::path& directory, std::size_t host);
  ~MeetingPlace();

  const std::filesystem::path& directory() const { return directory_; }
  const Key& key() const { return key_; }
  std::filesystem::path key_file() const { return directory_ / "key"; }
  std::filesystem::path address_file(std::size_t host) const;

  void publish(const std::string& address) const;

 private:
  void make_key() const;
  void read_key();

  std::filesystem::path directory_;
  Key key_{};
  os::Fd own_file_;
};

// Empty if the host has published none. On a network file system this can take any time.
std::string read_address(const std::filesystem::path& file);

}  // namespace cnuas::mesh
