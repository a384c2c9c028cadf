// The program gives pages up, and the region keeps them.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <future>
#include <thread>

#include "rdma/preload/raw_call.h"
#include "registered.h"

namespace pinning_check {
namespace {

// `successor` is memory that has taken the old pages' place.
void expect_kept_apart(Peer& peer, const ibv_mr* region, void* successor, std::size_t size) {
  std::memset(successor, 'n', size);
  EXPECT_EQ(peer.read(region), run_of(region->length, 'o'));
  EXPECT_EQ(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(successor, size), run_of(size, 'n'));
  EXPECT_EQ(peer.send(region), run_of(region->length, 'W'));
}

char* attach_segment(void* at = nullptr, int flags = 0) {
  const int segment = shmget(IPC_PRIVATE, kSize, 0600);
  auto* pages = static_cast<char*>(shmat(segment, at, flags));
  verbs_check::require(pages == MAP_FAILED ? errno : 0, "shmat");
  shmctl(segment, IPC_RMID, nullptr);
  return pages;
}

char* private_pages() { return map_pages(kSize); }
char* shared_pages() { return map_pages(kSize, nullptr, MAP_SHARED | MAP_ANONYMOUS); }
char* private_file() { return map_pages(kSize, nullptr, MAP_PRIVATE, make_file(kSize, 'f')); }
char* shared_file() { return map_pages(kSize, nullptr, MAP_SHARED, make_file(kSize, 'f')); }
char* segment() { return attach_segment(); }

char* three_mappings() {
  char* pages = private_pages();
  map_pages(kPage, pages + 5 * kPage, MAP_SHARED | MAP_ANONYMOUS);
  return pages;
}

// Each leaves new memory at the same address, and gives 0.
int unmap(char* pages) { return munmap(pages, kSize) + (map_pages(kSize, pages) != pages); }
int map_over(char* pages) { return map_pages(kSize, pages) != pages; }
int discard(char* pages) { return madvise(pages, kSize, MADV_DONTNEED); }
int punch_hole(char* pages) { return madvise(pages, kSize, MADV_REMOVE); }
int detach(char* pages) { return shmdt(pages) + map_over(pages); }
int attach_over(char* pages) { return attach_segment(pages, SHM_REMAP) != pages; }
int close_then_unmap(char* pages) { return mprotect(pages, kSize, PROT_NONE) + unmap(pages); }
int unmap_by_syscall(char* pages) {
  return static_cast<int>(syscall(SYS_munmap, pages, kSize)) + map_over(pages);
}

int move_over(char* pages) {
  return mremap(private_pages(), kSize, kSize, MREMAP_MAYMOVE | MREMAP_FIXED, pages) != pages;
}

int unmap_in_pieces(char* pages) {
  return munmap(pages + 3 * kPage, 2 * kPage) + munmap(pages + kSize - kPage, 1) + unmap(pages);
}

int shrink_then_unmap(char* pages) { return (mremap(pages, kSize, kPage, 0) != pages) + unmap(pages); }

struct Case {
  const char* name;
  char* (*make)();
  int (*give_up)(char*);
};

#define CASE(make, give_up) (Case{#make "_" #give_up, make, give_up})

class Mapping : public testing::TestWithParam<Case> {};

TEST_P(Mapping, LeavesTheRegionItsPages) {
  Peer peer;
  char* pages = GetParam().make();
  const ibv_mr* region = peer.register_old(pages + 100, kSize - 200);
  ASSERT_EQ(GetParam().give_up(pages), 0);
  expect_kept_apart(peer, region, pages, kSize);
}

INSTANTIATE_TEST_SUITE_P(Kept, Mapping,
                         testing::Values(CASE(private_pages, unmap), CASE(private_pages, map_over),
                                         CASE(private_pages, discard), CASE(private_pages, attach_over),
                                         CASE(private_pages, close_then_unmap),
                                         CASE(private_pages, unmap_by_syscall),
                                         CASE(private_pages, move_over), CASE(private_pages, unmap_in_pieces),
                                         CASE(private_pages, shrink_then_unmap), CASE(private_file, unmap),
                                         CASE(private_file, discard), CASE(shared_pages, unmap),
                                         CASE(shared_pages, punch_hole), CASE(shared_file, close_then_unmap),
                                         CASE(segment, detach), CASE(three_mappings, unmap)),
                         [](const testing::TestParamInfo<Case>& chosen) { return chosen.param.name; });

std::string path_of(int file) { return "/proc/self/fd/" + std::to_string(file); }

// Each leaves the file as long as it was, with new pages.
int truncate_file(int file) { return ftruncate(file, 0) + ftruncate(file, kSize); }
int truncate_path(int file) { return truncate(path_of(file).c_str(), 0) + ftruncate(file, kSize); }
int write_anew(int file) {
  return std::fclose(std::fopen(path_of(file).c_str(), "w")) + ftruncate(file, kSize);
}
int punch_file(int file) { return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSize); }
int punch_elsewhere(int file) { return punch_hole(map_pages(kSize, nullptr, MAP_SHARED, file)); }

TEST(Kept, WhenTheProgramCutsTheirFile) {
  for (const auto cut : {truncate_file, truncate_path, write_anew, punch_file, punch_elsewhere}) {
    for (const bool is_unmapped_first : {false, true}) {
      Peer peer;
      const int file = make_file(kSize, 'f');
      char* pages = map_pages(kSize, nullptr, MAP_SHARED, file);
      const ibv_mr* region = peer.register_old(pages, kSize);
      if (is_unmapped_first) map_pages(kSize, pages, MAP_SHARED, file);
      ASSERT_EQ(cut(file), 0);
      expect_kept_apart(peer, region, pages, kSize);
    }
  }
}

TEST(Kept, OnlyThePagesThatAreCutOffAPrivateFileLeaveIt) {
  Peer peer;
  const int file = make_file(4 * kPage, 'f');
  char* pages = map_pages(3 * kPage, nullptr, MAP_PRIVATE, file);
  const ibv_mr* region = peer.register_old(pages, 3 * kPage);
  ASSERT_EQ(ftruncate(file, kPage + 1) + ftruncate(file, 4 * kPage), 0);
  EXPECT_EQ(peer.read(region), "12288 o");
  EXPECT_EQ(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(pages, 3 * kPage), "8192 W, 4096 0");
}

TEST(Kept, WhenOtherPagesOfTheFileTakeTheirAddress) {
  Peer peer;
  char* pages = map_pages(kSize, nullptr, MAP_SHARED, make_file(2 * kSize, 'f'));
  const ibv_mr* region = peer.register_old(pages, kSize);
  ASSERT_EQ(remap_file_pages(pages, kSize, 0, kSize / kPage, 0), 0);
  expect_kept_apart(peer, region, pages, kSize);
}

TEST(Kept, WhenDiscardedByProcessMadvise) {
  Peer peer;
  char* pages = private_pages();
  const ibv_mr* region = peer.register_old(pages, kSize);
  const auto self = static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0));
  const iovec halves[] = {{pages, kSize / 2}, {pages + kSize / 2, kSize / 2}};
  EXPECT_EQ(process_madvise(self, reinterpret_cast<iovec*>(kPage), 2, MADV_DONTNEED, 0), -1);
  const ssize_t advised = process_madvise(self, halves, 2, MADV_DONTNEED, 0);
  // Linux refuses it before 6.13, and then nothing may change.
  EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, advised < 0 ? 'o' : 0));
  ASSERT_EQ(advised < 0 ? discard(pages) + kSize : advised, kSize);
  expect_kept_apart(peer, region, pages, kSize);
}

TEST(SecondLibc, UnmapsPagesWhetherItCameBeforeTheRegionOrAfter) {
  const auto load_munmap = [] {
    void* libc = verbs_check::require(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "dlmopen");
    return reinterpret_cast<decltype(&munmap)>(dlsym(libc, "munmap"));
  };
  const auto early = load_munmap();
  Peer peer;
  for (const bool is_early : {true, false}) {
    char* pages = private_pages();
    const ibv_mr* region = peer.register_old(pages, kSize);
    ASSERT_EQ((is_early ? early : load_munmap())(pages, kSize), 0);
    ASSERT_EQ(cnuas::rdma::preload::raw_call(SYS_mmap, pages, kSize, kReadWrite,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              reinterpret_cast<std::int64_t>(pages));
    expect_kept_apart(peer, region, pages, kSize);
  }
}

TEST(Kept, OnlyThePartThatIsGivenUpLeavesTheProgram) {
  Peer peer;
  char* pages = private_pages();
  const ibv_mr* region = peer.register_old(pages, 4 * kPage);
  map_pages(kPage, pages + kPage);
  EXPECT_EQ(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(pages, 4 * kPage), "4096 W, 4096 0, 8192 W");
}

TEST(Kept, RegionsThatSharedPagesStillDoAndANewRegionHasItsOwn) {
  Peer peer;
  char* pages = private_pages();
  ibv_mr* whole = peer.register_old(pages, 3 * kPage);
  const ibv_mr* middle = peer.register_old(pages + kPage, kPage);
  ASSERT_EQ(unmap(pages), 0);
  const ibv_mr* fresh = peer.register_old(pages, 3 * kPage);
  EXPECT_EQ(peer.write(middle, 'M'), kSuccess);
  EXPECT_EQ(peer.read(whole), "4096 o, 4096 M, 4096 o");
  ASSERT_EQ(ibv_dereg_mr(whole), 0);
  EXPECT_EQ(peer.read(middle), "4096 M");
  EXPECT_EQ(peer.read(fresh), "12288 o");
}

TEST(Kept, AWriteThatIsUnderWayIsNeitherLostNorMisdirected) {
  Peer peer;
  for (int round = 0; round < 100; ++round) {
    char* pages = map_pages(4 * kSize);
    ibv_mr* region = peer.register_old(pages, 4 * kSize);
    peer.start(IBV_WR_RDMA_WRITE, region, 'W');
    for (std::size_t at = 0; at < 4 * kSize; at += kSize / 4) map_pages(kSize / 4, pages + at);
    ASSERT_EQ(peer.finish(), kSuccess);
    ASSERT_EQ(runs_in(pages, 4 * kSize), run_of(4 * kSize, 0));
    ASSERT_EQ(peer.read(region), run_of(4 * kSize, 'W'));
    ASSERT_EQ(ibv_dereg_mr(region) + munmap(pages, 4 * kSize), 0);
  }
}

TEST(Kept, WhileThreadsTakeOverOneAnothersAddresses) {
  const auto churn = [](char filling) {
    Peer peer;
    for (int round = 0; round < 200; ++round) {
      char* pages = private_pages();
      ibv_mr* region = peer.register_old(pages, kSize);
      peer.start(IBV_WR_RDMA_WRITE, region, filling);
      if (round % 2 == 0) pages = static_cast<char*>(mremap(pages, kSize, 2 * kSize, MREMAP_MAYMOVE));
      ASSERT_EQ(munmap(pages, round % 2 == 0 ? 2 * kSize : kSize), 0);
      ASSERT_EQ(peer.finish(), kSuccess);
      ASSERT_EQ(peer.read(region), run_of(kSize, filling));
      ASSERT_EQ(ibv_dereg_mr(region), 0);
    }
  };
  const std::jthread first(churn, 'A'), second(churn, 'B'), third(churn, 'C');
}

std::size_t mapped_pages() {
  std::size_t count = 0;
  std::ifstream("/proc/self/statm") >> count;
  return count;
}

TEST(Kept, PagesAreFreedWithTheirRegionOrItsDevice) {
  constexpr std::size_t kLarge = 32 << 20;
  const std::size_t before = mapped_pages();
  for (int round = 0; round < 4; ++round) {
    Peer peer;
    char* pages = map_pages(kLarge);
    ibv_mr* region = peer.register_old(pages, kLarge);
    ASSERT_EQ(munmap(pages, kLarge), 0);
    if (round % 2 == 0) continue;
    ASSERT_EQ(ibv_dereg_mr(region), 0);
    EXPECT_LT(mapped_pages(), before + kLarge / kPage);
  }
}

// Large enough for every allocator to give it back to Linux, with the settings that test_pinning.py chooses.
constexpr std::size_t kBlock = 64 << 20;

// Allocators keep notes in the start of a free block, which a real adapter would see too.
ibv_mr* register_inside(Peer& peer, void* block) {
  return peer.register_old(static_cast<char*>(block) + kSize, kSize);
}

void expect_kept_from_next_block(Peer& peer, const ibv_mr* region, std::size_t size,
                                 void* (*allocate)(std::size_t) = std::malloc) {
  void* block = allocate(size);
  expect_kept_apart(peer, region, block, std::min(size, 4 * kSize));
  std::free(block);
}

TEST(Allocator, Free) {
  Peer peer;
  void* block = std::malloc(kBlock);
  const ibv_mr* region = register_inside(peer, block);
  std::free(block);
  expect_kept_from_next_block(peer, region, kBlock);
}

TEST(Allocator, Delete) {
  Peer peer;
  char* block = new char[kBlock];
  const ibv_mr* region = register_inside(peer, block);
  delete[] block;
  expect_kept_from_next_block(peer, region, kBlock);
}

TEST(Allocator, ReallocToLess) {
  Peer peer;
  void* block = std::malloc(kBlock);
  const ibv_mr* region = register_inside(peer, block);
  std::free(std::realloc(block, 100));
  expect_kept_from_next_block(peer, region, kBlock);
}

// Of glibc's heaps, with its thresholds fixed.
class Heap : public testing::Test {
 protected:
  Heap() {
    mallopt(M_MMAP_THRESHOLD, 16 * kSize);
    mallopt(M_TRIM_THRESHOLD, kSize / 2);
    mallopt(M_TOP_PAD, 0);
  }

  ~Heap() override { std::ranges::for_each(fillers_, std::free); }

  // Two neighbours at the top of the heap, with no room for their like beneath, and some for small things.
  std::pair<void*, void*> allocate_at_top(void* (*allocate)(std::size_t) = std::malloc) {
    fillers_.resize(mallinfo2().fordblks / (4 * kSize) + 2);
    for (void*& filler : fillers_) filler = allocate(4 * kSize);
    fillers_.front() = std::realloc(fillers_.front(), 2 * kSize);
    return {allocate(4 * kSize), allocate(4 * kSize)};
  }

  void trim_by_freeing_another_block(void* (*allocate)(std::size_t)) {
    const auto [block, above] = allocate_at_top(allocate);
    const ibv_mr* region = register_inside(peer_, block);
    std::free(block);
    std::free(above);
    expect_kept_from_next_block(peer_, region, 4 * kSize, allocate);
  }

  std::vector<void*> fillers_;
  Peer peer_;
};

TEST_F(Heap, ShrinksOnAnotherBlocksFree) { trim_by_freeing_another_block(std::malloc); }

TEST_F(Heap, OfAThreadShrinks) {
  trim_by_freeing_another_block(
      [](std::size_t size) { return std::async(std::launch::async, std::malloc, size).get(); });
}

TEST_F(Heap, IsTrimmedInTheMiddle) {
  const auto [block, above] = allocate_at_top();
  const ibv_mr* region = register_inside(peer_, block);
  std::free(block);
  malloc_trim(0);
  expect_kept_from_next_block(peer_, region, 4 * kSize);
  std::free(above);
}

// Registration caches count on this.
TEST_F(Heap, ABlockThatIsFreedAndUsedAgainIsStillTheRegions) {
  const auto [block, above] = allocate_at_top();
  const ibv_mr* region = register_inside(peer_, block);
  std::free(block);
  auto* again = static_cast<char*>(std::malloc(4 * kSize));
  EXPECT_EQ(again + kSize, region->addr);
  EXPECT_EQ(peer_.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(again + kSize, kSize), run_of(kSize, 'W'));
  std::free(again);
  std::free(above);
}

TEST_F(Heap, ReallocTakesTheRegionAlong) {
  void* block = std::malloc(kBlock);
  const ibv_mr* region = register_inside(peer_, block);
  auto* larger = static_cast<char*>(std::realloc(block, 8 * kBlock));
  EXPECT_NE(larger + kSize, region->addr);
  EXPECT_EQ(peer_.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(larger + kSize, kSize), run_of(kSize, 'W'));
  std::free(larger);
}

// These are where we fall short of Linux.
TEST(NotKept, PagesThatLeaveRoundLibcFailTheRequest) {
  Peer peer;
  char* pages = private_pages();
  const ibv_mr* region = peer.register_old(pages, kSize);
  ASSERT_EQ(cnuas::rdma::preload::raw_call(SYS_munmap, pages, kSize), 0);
  EXPECT_EQ(peer.send(region), ibv_wc_status_str(IBV_WC_LOC_PROT_ERR));
}

void resize_in_another_process(const std::string& path, std::size_t size) {
  const pid_t child = fork();
  if (child == 0) _exit(truncate(path.c_str(), static_cast<off_t>(size)));
  int status = -1;
  waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
}

void expect_failure_once_cut_and_regrown(Peer& peer, char* pages, const std::string& path) {
  const ibv_mr* region = peer.register_old(pages, kSize);
  resize_in_another_process(path, 2 * kSize);
  resize_in_another_process(path, kSize);
  EXPECT_EQ(peer.read(region), run_of(kSize, 'o'));
  resize_in_another_process(path, kSize - kPage);
  resize_in_another_process(path, kSize);
  EXPECT_NE(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(pages + kSize - kPage, kPage), run_of(kPage, 0));
}

TEST(NotKept, AFileThatAnotherProcessCutsAndRegrowsFailsTheRequest) {
  for (const int sharing : {MAP_SHARED, MAP_PRIVATE}) {
    Peer first, second;
    const int nameless = make_file(kSize, 'f');
    expect_failure_once_cut_and_regrown(first, map_pages(kSize, nullptr, sharing, nameless),
                                        path_of(nameless));

    // This one is closed, and is mapped and moved after the first registration.
    const int named = open("regrown", O_RDWR | O_CREAT, 0600);
    ASSERT_EQ(ftruncate(named, kSize), 0);
    void* moved = mremap(map_pages(kSize, nullptr, sharing, named), kSize, kSize,
                         MREMAP_MAYMOVE | MREMAP_FIXED, private_pages());
    close(named);
    expect_failure_once_cut_and_regrown(second, static_cast<char*>(moved), "regrown");
  }
}

TEST(NotKept, PagesThatCannotBeCopiedFailTheRequestAndItReachesNothingElse) {
  Peer peer;
  char* pages = private_pages();
  const ibv_mr* region = peer.register_old(pages, kSize);
  ASSERT_EQ(cnuas::rdma::preload::raw_call(SYS_munmap, pages, kSize) + map_over(pages), 0);
  EXPECT_NE(peer.write(region, 'W'), kSuccess);
  EXPECT_EQ(runs_in(pages, kSize), run_of(kSize, 0));
}

}  // namespace
}  // namespace pinning_check
