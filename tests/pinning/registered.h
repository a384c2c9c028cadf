// Memory under a region, and a peer that reads and writes it. Each test also passes on Linux's own Soft-RoCE,
// except where it says otherwise.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <string>

#include "endpoint.h"

namespace pinning_check {

inline constexpr std::size_t kPage = 4096;
inline constexpr std::size_t kSize = 64 * kPage;
inline constexpr int kReadWrite = PROT_READ | PROT_WRITE;

// Both throw if they fail. With an address, the mapping replaces what is there.
char* map_pages(std::size_t size, void* at = nullptr, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int fd = -1);
int make_file(std::size_t size, char filling);

// Such as "4096 o, 8192 W": short enough for a failure's message.
std::string runs_in(const void* bytes, std::size_t size);
std::string run_of(std::size_t size, char byte);

// Two queue pairs on the first adapter, joined to each other.
class Peer {
 public:
  Peer();

  // It fills the memory with 'o' first.
  ibv_mr* register_old(void* memory, std::size_t size);

  void start(ibv_wr_opcode opcode, const ibv_mr* region, char filling);
  // These cover the whole region. A failure gives the completion's status in words.
  std::string finish();
  std::string write(const ibv_mr* region, char filling);
  std::string read(const ibv_mr* region);
  // The region's owner sends it, by its lkey.
  std::string send(const ibv_mr* region);

  verbs_check::Endpoint& owner() { return owner_; }

 private:
  std::string what_arrived(const std::string& status, const ibv_mr* region);

  verbs_check::Endpoint peer_;
  verbs_check::Endpoint owner_;
};

inline const std::string kSuccess = "success";

}  // namespace pinning_check
