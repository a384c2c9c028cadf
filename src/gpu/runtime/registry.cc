#include "gpu/runtime/registry.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace cnuas::gpu::runtime {

Registry& Registry::instance() {
  static Registry& only = *new Registry;
  return only;
}

Module& Registry::Entry::module() const {
  const std::shared_ptr<Session> session = the_driver().session();
  if (file->image->is_from_nvcc) refuse_nvccs_code();
  return session->module(file->image->text);
}

Registry::File& Registry::add_file(const char* code, bool is_relocatable) {
  Dl_info owner{};
  if (is_relocatable) dladdr(code, &owner);
  const std::lock_guard lock(mutex_);
  // A file that comes twice is in a library that has been unloaded and loaded again.
  if (is_relocatable && !relocatable_files_.insert(code).second) {
    relocatable_.erase(owner.dli_fbase);
    relocatable_files_ = {code};
  }
  const auto joined = relocatable_.find(owner.dli_fbase);
  Image* image = joined != relocatable_.end() ? joined->second : &images_.emplace_back();
  if (is_relocatable) relocatable_[owner.dli_fbase] = image;
  image->is_from_nvcc |= is_nvccs_code(code);
  const std::string_view ptx = image->is_from_nvcc ? "" : code;
  image->text.pieces.push_back(ptx);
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
  file.image->text.pieces.push_back(
      directives_.emplace_back(fmt::format(".managed {}, {};\n", name, on_host)));
  the_driver().add(
      {reinterpret_cast<std::uint64_t>(on_host), bytes, cudaMemoryTypeManaged, kNoContext, nullptr, true});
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
  std::erase_if(relocatable_, [&](const auto& open) { return open.second == found->second.file->image; });
  return found->second;
}

std::shared_ptr<Kernel> find_kernel(const void* stub) {
  the_driver().session();
  const Registry::Entry entry =
      Registry::instance().find(stub, cudaErrorInvalidDeviceFunction, "that is not a __global__ function");
  Module& module = entry.module();
  std::shared_ptr<Kernel> found = module.kernel(entry.name_among(module.info().kernels));
  if (!found)
    refuse(cudaErrorInvalidDeviceFunction, demangled(entry.name) + " was not compiled for the device");
  return found;
}

Symbol find_symbol(const void* host_variable) {
  the_driver().session();
  const Registry::Entry entry = Registry::instance().find(
      host_variable, cudaErrorInvalidSymbol,
      "give the __device__ or __constant__ variable itself, not its address or name");
  if (entry.file->managed.contains(entry.name)) {
    const Allocation managed = the_driver().allocation_at(host_variable);
    return {managed.address, managed.bytes};
  }
  Module& module = entry.module();
  const std::optional<Symbol> found = module.variable(entry.name_among(module.info().variables));
  if (!found) refuse(cudaErrorInvalidSymbol, demangled(entry.name) + " is not on the device");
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
  return &Registry::instance().add_file(wrapper->data, false);
}

// A file compiled with -rdc calls this instead.
void __cnuasRegisterLinkedBinary(void (*register_symbols)(Registry::File*), const FatBinaryWrapper* wrapper,
                                 void*, void (*)(void*)) {
  Registry::File& file = Registry::instance().add_file(wrapper->data, true);
  register_symbols(&file);
  api([&] { Registry::instance().finish_file(file); }, "a __managed__ variable's first value");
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
