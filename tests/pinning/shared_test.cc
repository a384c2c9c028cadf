// The program changes a mapping, and goes on sharing its pages with the region.
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "registered.h"

namespace pinning_check {
namespace {

void expect_shared(Peer& peer, const ibv_mr* region, char* pages) {
  EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, 'o'));
  EXPECT_EQ(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, 'W'));
  std::memset(pages, 'p', kSize);
  EXPECT_EQ(peer.read(region), run_of(kSize, 'p'));
}

TEST(Shared, AfterAMoveAndAnother) {
  Peer peer;
  char* pages = map_pages(kSize);
  const ibv_mr* region = peer.register_old(pages, kSize);
  for (const std::size_t size : {kSize, 2 * kSize}) {
    char* moved = map_pages(size);
    ASSERT_EQ(mremap(pages, kSize, size, MREMAP_MAYMOVE | MREMAP_FIXED, moved), moved);
    map_pages(kSize, std::exchange(pages, moved));
  }
  expect_shared(peer, region, pages);
  EXPECT_EQ(runs_in(region->addr, kSize), run_of(kSize, 0));
}

TEST(Shared, WhateverTheirProtection) {
  for (const int sharing : {MAP_PRIVATE, MAP_SHARED}) {
    for (const int rights : {PROT_NONE, PROT_READ}) {
      Peer peer;
      char* pages = map_pages(kSize, nullptr, sharing | MAP_ANONYMOUS);
      const ibv_mr* region = peer.register_old(pages, kSize);
      ASSERT_EQ(mprotect(pages + kPage, kSize - 2 * kPage, rights), 0);
      EXPECT_EQ(peer.read(region), run_of(kSize, 'o'));
      EXPECT_EQ(peer.write(region, 'W'), kSuccess);
      ASSERT_EQ(mprotect(pages, kSize, kReadWrite), 0);
      EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, 'W'));
      expect_shared(peer, region, static_cast<char*>(std::memset(pages, 'o', kSize)));
    }
  }
}

TEST(Shared, WhenNewPagesAreClosedWhereClosedOnesWere) {
  Peer peer;
  char* pages = map_pages(kSize);
  for (int round = 0; round < 2; ++round) {
    const ibv_mr* region = peer.register_old(map_pages(kSize, pages), kSize);
    ASSERT_EQ(mprotect(pages, kSize, PROT_NONE) + mprotect(pages, kSize, PROT_READ), 0);
    EXPECT_EQ(peer.write(region, 'W'), kSuccess);
    EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, 'W'));
  }
}

TEST(Shared, WithTheFileAfterItIsUnmapped) {
  Peer peer;
  const int file = make_file(kSize, 'f');
  char* pages = map_pages(kSize, nullptr, MAP_SHARED, file);
  const ibv_mr* region = peer.register_old(pages, kSize);
  ASSERT_EQ(madvise(pages, kSize, MADV_DONTNEED) + munmap(pages, kSize), 0);
  expect_shared(peer, region, map_pages(kSize, nullptr, MAP_SHARED, file));
}

TEST(Shared, AfterLazyFreeingUnderPressure) {
  Peer peer;
  char* pages = map_pages(kSize);
  const ibv_mr* region = peer.register_old(pages, kSize);
  ASSERT_EQ(madvise(pages, kSize, MADV_FREE) + madvise(pages, kSize, MADV_PAGEOUT), 0);
  expect_shared(peer, region, pages);
}

TEST(Shared, AfterCallsThatLinuxRefuses) {
  Peer peer;
  char* pages = map_pages(kSize);
  const ibv_mr* region = peer.register_old(pages, kSize);
  EXPECT_EQ(munmap(pages + 1, kSize - 1), -1);
  EXPECT_EQ(mmap(pages, kSize, kReadWrite, MAP_SHARED | MAP_FIXED, 999, 0), MAP_FAILED);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(mremap(pages, kSize, kPage, MREMAP_FIXED, map_pages(kPage)), MAP_FAILED);
  EXPECT_EQ(mremap(pages, kPage, 2 * kPage, 0), MAP_FAILED);
  EXPECT_EQ(madvise(pages, kSize, MADV_REMOVE), -1);
  ASSERT_EQ(syscall(SYS_mlock, pages, kPage), 0);  // sanitizers make mlock do nothing
  EXPECT_EQ(madvise(pages, kSize, MADV_DONTNEED), -1);
  expect_shared(peer, region, pages);
}

TEST(Shared, AfterCutsThatFailOrFallElsewhere) {
  Peer peer;
  const int file = memfd_create("sealed", MFD_ALLOW_SEALING);
  ASSERT_EQ(ftruncate(file, 2 * kSize), 0);
  char* pages = map_pages(kSize, nullptr, MAP_SHARED, file);
  const ibv_mr* region = peer.register_old(pages, kSize);
  EXPECT_EQ(ftruncate(make_file(kSize, 'f'), 0) + ftruncate(file, kSize), 0);
  EXPECT_EQ(fallocate(file, FALLOC_FL_PUNCH_HOLE, 0, kSize), -1);
  EXPECT_EQ(ftruncate(open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDONLY), 0), -1);
  ASSERT_EQ(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), 0);
  EXPECT_EQ(ftruncate(file, 0), -1);
  expect_shared(peer, region, pages);
}

TEST(Shared, WhateverAChildDoesToItsCopy) {
  Peer peer;
  char* pages = map_pages(kSize);
  const ibv_mr* region = peer.register_old(pages, kSize);
  for (const auto make_child : {fork, _Fork}) {
    const pid_t child = make_child();
    if (child == 0) _exit(munmap(pages, kSize));
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  expect_shared(peer, region, pages);
}

TEST(Registering, NeedsPagesThatCanBePinned) {
  Peer peer;
  const auto refusal = [&](void* start, std::size_t size, int access = IBV_ACCESS_LOCAL_WRITE) {
    return ibv_reg_mr(peer.owner().pd, start, size, access) == nullptr ? errno : 0;
  };
  for (const std::size_t size : {2 * kPage, std::size_t{32} << 20}) {
    char* pages = map_pages(size, nullptr, MAP_SHARED, make_file(size - kPage, 'f'));
    EXPECT_EQ(refusal(pages, size - kPage), 0);
    EXPECT_EQ(refusal(pages, size), EFAULT);
    EXPECT_EQ(refusal(pages, size, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    EXPECT_EQ(refusal(pages, 0), EINVAL);
    EXPECT_EQ(refusal(pages + 1, 0), 0);
    EXPECT_EQ(refusal(pages, SIZE_MAX), EINVAL);
    ASSERT_EQ(mprotect(pages, kPage, PROT_READ), 0);
    EXPECT_EQ(refusal(pages, size - kPage), EFAULT);
  }
}

}  // namespace
}  // namespace pinning_check
