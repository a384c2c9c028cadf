#include "gpu/runtime/registry.h"

#include <fmt/core.h>

namespace cnuas::gpu::runtime {

Registry& Registry::instance() {
  static Registry& only = *new Registry;
  return only;
}

Registry::File& Registry::add_file(std::string_view ptx) {
  const std::lock_guard lock(mutex_);
  const bool joins = ptx.ends_with(ptx::kRelocatableMark);
  Image* image = joins && relocatable_ != nullptr ? relocatable_ : &images_.emplace_back();
  if (joins) relocatable_ = image;
  image->ptx += ptx;
  return files_.emplace_back(File{ptx, image, image->units++});
}

// A template may be registered by several files, and any of them will do.
void Registry::add_kernel(const File& file, const void* stub, const char* name) {
  const std::lock_guard lock(mutex_);
  entries_[stub] = {&file, name};
}

void Registry::add_managed_section(const char* start, const char* end) {
  const std::lock_guard lock(mutex_);
  managed_sections_[start] = end;
}

void Registry::add_variable(File& file, void* on_host, const char* name, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  entries_[on_host] = {&file, name};
  auto section = managed_sections_.upper_bound(on_host);
  if (section == managed_sections_.begin() || on_host >= (--section)->second) return;
  file.managed[name] = static_cast<std::byte*>(on_host);
  file.image->ptx += fmt::format(".managed {}, {};\n", name, on_host);
  the_runtime().add(
      {reinterpret_cast<std::uint64_t>(on_host), bytes, cudaMemoryTypeManaged, kEveryDevice, nullptr, true});
}

// The host may read a __managed__ variable before any device is opened, and only the PTX has its first value.
void Registry::finish_file(const File& file) {
  if (file.managed.empty()) return;
  for (const ptx::Variable& variable : ptx::parse_module(file.ptx).variables) {
    if (const auto found = file.managed.find(variable.name); found != file.managed.end())
      initialise_variable(variable, found->second, {});
  }
}

Registry::Entry Registry::find(const void* on_host, cudaError_t refusal, const char* words) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(on_host);
  if (found == entries_.end()) refuse(refusal, words);
  if (found->second.file->image == relocatable_) relocatable_ = nullptr;
  return found->second;
}

Symbol find_symbol(const void* host_variable) {
  const std::shared_ptr<Session> session = the_runtime().session();
  const Registry::Entry entry = Registry::instance().find(
      host_variable, cudaErrorInvalidSymbol,
      "give the __device__ or __constant__ variable itself, not its address or name");
  if (entry.file->managed.contains(entry.name)) {
    const Allocation managed = the_runtime().allocation_at(host_variable);
    return {managed.address, managed.bytes};
  }
  const Symbol* found = entry.in(session->module(*entry.file->image).variables);
  if (found == nullptr) refuse(cudaErrorInvalidSymbol, demangled(entry.name) + " is not on the device");
  the_runtime().add({found->address, found->bytes, cudaMemoryTypeDevice, session->ordinal(), nullptr, true});
  return *found;
}

}  // namespace cnuas::gpu::runtime

using cnuas::gpu::runtime::api;
using cnuas::gpu::runtime::Registry;

void __cnuasRegisterManagedSection(const char* start, const char* end) {
  Registry::instance().add_managed_section(start, end);
}

extern "C" {
#pragma GCC visibility push(default)

// cnuas-cc has clang embed plain PTX.
struct FatBinaryWrapper {
  std::uint32_t magic, version;
  const char* data;
};

Registry::File* __cudaRegisterFatBinary(const FatBinaryWrapper* wrapper) {
  return &Registry::instance().add_file(wrapper->data);
}

int __cudaRegisterFunction(Registry::File* file, const void* stub, const char*, const char* name, int, void*,
                           void*, void*, void*, int*) {
  Registry::instance().add_kernel(*file, stub, name);
  return 0;
}

void __cudaRegisterVar(Registry::File* file, void* on_host, const char*, const char* name, int, size_t bytes,
                       int, int) {
  api([&] { Registry::instance().add_variable(*file, on_host, name, bytes); }, name);
}

void __cudaRegisterFatBinaryEnd(Registry::File* file) {
  api([&] { Registry::instance().finish_file(*file); }, "a __managed__ variable's first value");
}

// A static destructor may still launch a kernel, and whatever is loaded later at the same address replaces
// the entry.
void __cudaUnregisterFatBinary(Registry::File*) {}

#pragma GCC visibility pop
}
