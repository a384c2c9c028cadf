// NCCL, UCCL and others open libibverbs themselves and ask that library for each function, which would pass
// by those in verbs_library.cc. So dlsym and dlvsym are interposed too.
//
// libc finds their caller from the return address, for RTLD_NEXT and the caller's scope. So all other lookups
// jump there with the stack as it was. Sanitizers look symbols up before they can intercept a call, so until
// that jump nothing here calls a library.
#include <link.h>

#include <cstdint>

#include "rdma/preload/interpose.h"
#include "rdma/preload/verbs_library.h"

namespace cnuas::rdma::preload {
namespace {

bool is_same(const char* first, const char* second) {
  for (; *first == *second; ++first, ++second) {
    if (*first == '\0') return true;
  }
  return false;
}

// The loader has relocated these entries in place, except in a read-only table such as the vDSO's.
template <typename T>
const T* table_of(const link_map& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag)
      return reinterpret_cast<const T*>(entry->d_un.d_ptr +
                                        (entry->d_un.d_ptr < object.l_addr ? object.l_addr : 0));
  }
  return nullptr;
}

// Through the GNU hash table: four counts, a filter, the buckets, and then a word for each symbol whose
// lowest bit ends its bucket.
void* function_in(const link_map& object, const char* name) {
  const auto* table = table_of<std::uint32_t>(object, DT_GNU_HASH);
  if (table == nullptr) return nullptr;
  std::uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + *letter;
  const std::uint32_t* buckets = table + 4 + table[2] * sizeof(ElfW(Addr)) / sizeof *table;
  for (std::uint32_t index = buckets[hash % table[0]]; index != 0; ++index) {
    const ElfW(Sym)& symbol = table_of<ElfW(Sym)>(object, DT_SYMTAB)[index];
    if (symbol.st_shndx != SHN_UNDEF && is_same(table_of<char>(object, DT_STRTAB) + symbol.st_name, name))
      return reinterpret_cast<void*>(object.l_addr + symbol.st_value);
    if ((buckets[table[0] + index - table[1]] & 1) != 0) break;
  }
  return nullptr;
}

// CNUAS_NEXT, for the two functions with which that is done.
void* next_lookup(bool has_version) {
  static constinit std::atomic<void*> cached[2] = {};
  void* found = cached[has_version].load(std::memory_order_relaxed);
  if (found != nullptr) return found;
  Dl_info unused;
  void* own = nullptr;
  dladdr1(cached, &unused, &own, RTLD_DL_LINKMAP);
  for (const link_map* object = static_cast<link_map*>(own)->l_next; found == nullptr && object != nullptr;
       object = object->l_next)
    found = function_in(*object, has_version ? "dlvsym" : "dlsym");
  cached[has_version].store(found, std::memory_order_relaxed);
  return found;
}

void* find_versioned_verb(void* library, const char* name, const char* version) {
  void* found = look_up_version(library, name, version);
  return found != nullptr && is_same(version, kVerbsVersion) ? interposed_verb(name) : found;
}

void* find_verb(void* library, const char* name) {
  void* current = look_up_version(library, name, kVerbsVersion);
  void* found = reinterpret_cast<decltype(&dlsym)>(next_lookup(false))(library, name);
  return found != nullptr && found == current ? interposed_verb(name) : found;
}

}  // namespace

void* look_up_version(void* library, const char* name, const char* version) {
  return reinterpret_cast<decltype(&dlvsym)>(next_lookup(true))(library, name, version);
}

// Gives the function to jump to.
extern "C" __attribute__((used)) void* cnuas_choose_lookup(void* library, const char* name,
                                                           bool has_version) {
  const bool may_be_verb = name[0] == 'i' && name[1] == 'b' && name[2] == 'v';
  if (library == RTLD_DEFAULT || library == RTLD_NEXT || !may_be_verb || interposed_verb(name) == nullptr)
    return next_lookup(has_version);
  return has_version ? reinterpret_cast<void*>(find_versioned_verb) : reinterpret_cast<void*>(find_verb);
}

}  // namespace cnuas::rdma::preload

asm(R"(
  .macro interpose_lookup name, has_version
  .globl \name
  .type \name, @function
\name:
  endbr64
  push %rdi
  push %rsi
  push %rdx
  mov $\has_version, %edx
  call cnuas_choose_lookup
  pop %rdx
  pop %rsi
  pop %rdi
  jmp *%rax
  .size \name, . - \name
  .endm

  .pushsection .text
  interpose_lookup dlsym, 0
  interpose_lookup dlvsym, 1
  .popsection
)");
