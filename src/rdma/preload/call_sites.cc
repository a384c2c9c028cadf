#include "rdma/preload/call_sites.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "rdma/host/memory_protocol.h"
#include "rdma/preload/blade.h"
#include "rdma/preload/mappings.h"
#include "rdma/preload/pinning.h"

// Called with a system call's registers. It keeps all that `syscall` would, and clears the zero flag if it
// has made the call, whose result is then in rax.
extern "C" void cnuas_diverted_call();
asm(R"(
  .pushsection .text
  .globl cnuas_diverted_call
  .hidden cnuas_diverted_call
  .type cnuas_diverted_call, @function
cnuas_diverted_call:
  .cfi_startproc
  .cfi_undefined rip
  push %rbp
  mov %rsp, %rbp
  .irp register, r9, r8, r10, rdx, rsi, rdi, rax
  push %\register
  .endr
  mov %rsp, %rdi
  and $-16, %rsp
  sub $256, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps %xmm\n, 16*\n(%rsp)
  .endr
  call cnuas_take_diverted_call
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps 16*\n(%rsp), %xmm\n
  .endr
  test %al, %al
  lea -56(%rbp), %rsp
  .irp register, rax, rdi, rsi, rdx, r10, r8, r9, rbp
  pop %\register
  .endr
  ret
  .cfi_endproc
  .size cnuas_diverted_call, . - cnuas_diverted_call
  .popsection
)");

extern "C" __attribute__((used)) bool cnuas_take_diverted_call(cnuas::rdma::preload::RawCall& call) {
  const std::optional<std::int64_t> result = cnuas::rdma::preload::keep_pinned_pages(call);
  if (result) call.number = *result;
  return result.has_value();
}

namespace cnuas::rdma::preload {
namespace {

using host::kPageSize;
using host::PageRange;

// A site is an instruction of five bytes, as long as a jump, and then `syscall`.
using Instruction = std::array<std::uint8_t, 5>;
constexpr std::array<std::uint8_t, 2> kSyscall{0x0F, 0x05};
constexpr std::uint8_t kMoveToEax = 0xB8;
constexpr std::uint8_t kJump = 0xE9;
// `mov 8(%rsp), %r9`, with which syscall(2) takes its last argument.
constexpr Instruction kLoadSixthArgument{0x4C, 0x8B, 0x4C, 0x24, 0x08};
constexpr char kLibc[] = "/libc.so";
constexpr std::uint64_t kReachOfAJump = 1 << 30;  // with room to spare for the library's own size

// What a site jumps to.
struct __attribute__((packed)) Detour {
  Instruction displaced{};
  std::array<std::uint8_t, 5> skip_red_zone{0x48, 0x8D, 0x64, 0x24, 0x80};  // lea -128(%rsp), %rsp
  std::array<std::uint8_t, 2> load_r11{0x49, 0xBB};
  void (*handler)() = cnuas_diverted_call;
  std::array<std::uint8_t, 3> call_r11{0x41, 0xFF, 0xD3};
  std::array<std::uint8_t, 8> restore_stack{0x48, 0x8D, 0xA4, 0x24, 0x80, 0, 0, 0};  // lea 128(%rsp), %rsp
  std::array<std::uint8_t, 2> jump_unless_zero{0x0F, 0x85};
  std::int32_t past_syscall = 0;
  std::uint8_t jump = kJump;
  std::int32_t to_syscall = 0;
};

constinit std::atomic<const char*> obstacle = nullptr;
constinit unsigned long long libraries_seen = 0;

std::int32_t distance(const void* from, const void* to) {
  return static_cast<std::int32_t>(static_cast<const char*>(to) - static_cast<const char*>(from));
}

bool is_site(const std::uint8_t* instruction) {
  if (std::ranges::equal(std::span(instruction, sizeof(Instruction)), kLoadSixthArgument)) return true;
  std::uint32_t number = 0;
  std::memcpy(&number, instruction + 1, sizeof number);
  return instruction[0] == kMoveToEax && std::ranges::count(kCallsThatChangeMappings, number) != 0;
}

// A page in the nearest gap below the code. Above it, one could be in the way of the heap or the stack.
Detour* map_page_below(std::uint64_t code) {
  std::uint64_t wanted = 0;
  Mappings mappings;
  for (std::uint64_t gap = 0; gap <= code;) {
    const std::optional<Mapping> next = mappings.next_above(gap);
    if (!next) return nullptr;
    if (next->pages.start > gap) wanted = next->pages.start - kPageSize;
    gap = next->pages.end;
  }
  if (code - wanted > kReachOfAJump) return nullptr;
  const std::uint64_t page =
      raw_call(SYS_mmap, wanted, kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == wanted) return reinterpret_cast<Detour*>(page);
  raw_call(SYS_munmap, page, kPageSize);
  return nullptr;
}

// The unused end of the code's last page is within reach however crowded its neighbourhood has become.
Detour* find_room(std::span<std::uint8_t> code, std::size_t count) {
  const auto end = reinterpret_cast<std::uint64_t>(code.data() + code.size());
  const bool fits = count * sizeof(Detour) <= PageRange::covering(end - 1, 1).end - end;
  return fits ? reinterpret_cast<Detour*>(end) : map_page_below(reinterpret_cast<std::uint64_t>(code.data()));
}

bool protect(const void* start, std::size_t length, int rights) {
  const PageRange pages = PageRange::covering(reinterpret_cast<std::uint64_t>(start), length);
  return raw_call(SYS_mprotect, pages.start, pages.length(), rights) == 0;
}

// Valgrind would go on running its translation of the old code. This is its client request, which does
// nothing on a real processor.
void tell_valgrind_of_change(const void* code, std::size_t length) {
  constexpr std::uint64_t kDiscardTranslations = 0x1002;
  const std::array<std::uint64_t, 6> request{kDiscardTranslations, reinterpret_cast<std::uint64_t>(code),
                                             length};
  asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
               :
               : "a"(request.data())
               : "rdx", "cc", "memory");
}

// Other threads may be running this code, so it stays executable and changes by a single store.
bool jump_from(std::uint8_t* site, const Detour* detour) {
  std::uint64_t word = 0;
  std::memcpy(&word, site, sizeof word);
  const auto offset = static_cast<std::uint32_t>(distance(site + sizeof(Instruction), detour));
  word = (word >> 40 << 40) | std::uint64_t{offset} << 8 | kJump;
  if (!protect(site, sizeof word, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  asm volatile("movq %1, (%0)" : : "r"(site), "r"(word) : "memory");
  tell_valgrind_of_change(site, sizeof word);
  return protect(site, sizeof word, PROT_READ | PROT_EXEC);
}

bool divert(std::span<std::uint8_t* const> sites, Detour* detours) {
  const std::size_t bytes = sites.size() * sizeof(Detour);
  if (!protect(detours, bytes, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const std::uint8_t* syscall = sites[i] + sizeof(Instruction);
    Detour detour{.past_syscall = distance(&detours[i].jump, syscall + sizeof kSyscall),
                  .to_syscall = distance(&detours[i + 1], syscall)};
    std::copy_n(sites[i], sizeof(Instruction), detour.displaced.begin());
    detours[i] = detour;
  }
  if (!protect(detours, bytes, PROT_READ | PROT_EXEC)) return false;
  return std::ranges::all_of(sites, [&](std::uint8_t* site) { return jump_from(site, detours++); });
}

void divert_sites_in(std::span<std::uint8_t> code) {
  std::array<std::uint8_t*, kPageSize / sizeof(Detour)> sites{};
  std::size_t count = 0;
  const std::uint8_t* end = code.data() + code.size() - sizeof(std::uint64_t);
  // The second byte of `syscall` is much the rarer.
  for (std::uint8_t* at = code.data() + sizeof(Instruction) + 1; at < end; ++at) {
    at = static_cast<std::uint8_t*>(std::memchr(at, kSyscall[1], end - at));
    if (at == nullptr) break;
    std::uint8_t* instruction = at - 1 - sizeof(Instruction);
    if (at[-1] != kSyscall[0] || !is_site(instruction)) continue;
    if (count < sites.size()) sites[count] = instruction;
    ++count;
  }
  if (count == 0) return;
  Detour* detours = count <= sites.size() ? find_room(code, count) : nullptr;
  if (detours == nullptr) {
    obstacle = "there is no room near them for its own";
  } else if (!divert(std::span(sites).first(count), detours)) {
    obstacle = "this system forbids that (SELinux's execmod, or systemd's MemoryDenyWriteExecute)";
  }
}

template <typename Visit>
void for_each_library(Visit visit) {
  dl_iterate_phdr([](dl_phdr_info* library, std::size_t,
                     void* context) -> int { return !(*static_cast<Visit*>(context))(*library); },
                  &visit);
}

bool is_code(const ElfW(Phdr) & segment) {
  return segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X);
}

// Does each stretch of code that is in a library with `name` in its path, or that holds `function`.
void divert_in(const char* name, const void* function = nullptr) {
  for_each_library([&](const dl_phdr_info& library) {
    for (const ElfW(Phdr) & segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      if (!is_code(segment)) continue;
      const std::span code(reinterpret_cast<std::uint8_t*>(library.dlpi_addr + segment.p_vaddr),
                           segment.p_filesz);
      if (std::strstr(library.dlpi_name, name) != nullptr ||
          (function >= code.data() && function < code.data() + code.size())) {
        divert_sites_in(code);
      }
    }
    return true;
  });
}

// Enough of the start of a library to hold its program headers.
struct LibraryStart {
  std::span<const ElfW(Phdr)> segments() const {
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phoff != sizeof header) return {};
    return {table.data(), std::min<std::size_t>(header.e_phnum, table.size())};
  }

  ElfW(Ehdr) header;
  std::array<ElfW(Phdr), 16> table;
};

// dl_iterate_phdr shows only our own namespace.
void divert_in_namespaces_after(const r_debug_extended* first) {
  if (first == nullptr || first->base.r_version < 2) return;
  for (const r_debug_extended* space = first->r_next; space != nullptr; space = space->r_next) {
    for (const link_map* library = space->base.r_map; library != nullptr; library = library->l_next) {
      if (std::strstr(library->l_name, kLibc) == nullptr) continue;
      for (const ElfW(Phdr) & segment : reinterpret_cast<const LibraryStart*>(library->l_addr)->segments()) {
        if (is_code(segment))
          divert_sites_in(
              {reinterpret_cast<std::uint8_t*>(library->l_addr + segment.p_vaddr), segment.p_filesz});
      }
    }
  }
}

bool is_libc(std::uint64_t fd) {
  std::array<char, 48> link;
  std::snprintf(link.data(), link.size(), "/proc/thread-self/fd/%d", static_cast<int>(fd));
  std::array<char, PATH_MAX> path{};
  raw_call(SYS_readlink, link.data(), path.data(), path.size() - 1);
  return std::strstr(path.data(), kLibc) != nullptr;
}

// Before any other library hooks these functions: one that later takes its hooks off puts our jumps back.
__attribute__((constructor)) void divert_in_libc() {
  if (blade_root() == nullptr) return;
  divert_in(kLibc);
  divert_in("/ld-linux");
}

}  // namespace

const char* divert_mapping_calls() {
  unsigned long long loaded = 0;
  for_each_library([&](const dl_phdr_info& library) {
    loaded = library.dlpi_adds;
    return false;
  });
  if (std::exchange(libraries_seen, loaded) == loaded) return obstacle;
  // UCX's brk has a `syscall` of its own.
  divert_in("/libucm", dlsym(RTLD_DEFAULT, "malloc"));
  const auto* namespaces = static_cast<const r_debug_extended*>(dlsym(RTLD_NEXT, "_r_debug"));
  // The loader's lock is held during a visit, so no library comes or goes.
  for_each_library([&](const dl_phdr_info&) {
    divert_in_namespaces_after(namespaces);
    return false;
  });
  return obstacle;
}

// No allocator maps code, so this may call libc.
bool divert_if_libc(const RawCall& mmap, std::uint64_t address) {
  const auto [wanted, length, rights, flags, fd, offset] = mmap.arguments;
  if (rights != (PROT_READ | PROT_EXEC) || (flags & MAP_SHARED) != 0 || !is_libc(fd)) return true;
  LibraryStart start{};
  raw_call(SYS_pread64, fd, &start, sizeof start, 0);
  for (const ElfW(Phdr) & segment : start.segments()) {
    if (is_code(segment) && segment.p_offset >= offset &&
        segment.p_offset + segment.p_filesz <= offset + length)
      divert_sites_in(
          {reinterpret_cast<std::uint8_t*>(address + segment.p_offset - offset), segment.p_filesz});
  }
  const char* reason = obstacle;
  if (reason != nullptr)
    std::fprintf(stderr,
                 "cnuas: cannot load a second libc while memory is registered: the shim must rewrite a few "
                 "of its instructions, and %s\n",
                 reason);
  return reason == nullptr;
}

}  // namespace cnuas::rdma::preload
