// The kernels and variables of the program's source files, which clang's host code registers before main().
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gpu/ptx/link.h"
#include "gpu/runtime/boundary.h"

namespace cnuas::gpu::runtime {

// Device code that is loaded as one module: a source file's, or that of all the files of one program or
// shared library that were compiled with -rdc.
struct Image {
  ModuleText text;
  std::size_t units = 0;
  bool is_from_nvcc = false;
};

class Registry {
 public:
  struct File {
    std::string_view ptx;
    Image* image;
    std::size_t unit;  // its place among the image's files
    std::map<std::string, std::byte*> managed;
  };

  struct Entry {
    const File* file;
    std::string name;

    Module& module() const;
    // What the module calls it.
    template <typename Symbols>
    std::string name_among(const Symbols& symbols) const {
      std::string own = ptx::private_name(name, file->unit);
      return symbols.contains(own) ? own : name;
    }
  };

  static Registry& instance();

  File& add_file(const char* code, bool is_relocatable);
  void add_kernel(const File& file, const void* stub, const char* name);
  void add_managed_section(const char* start, const char* end);
  void add_variable(File& file, void* on_host, const char* name, std::size_t bytes);
  void finish_file(const File& file);

  // Refuses an address that was never registered.
  Entry find(const void* on_host, cudaError_t refusal, const char* words);

 private:
  std::mutex mutex_;
  std::deque<Image> images_;
  // By the address of a program or library: the image that its further files join, until that is first used.
  std::map<const void*, Image*> relocatable_;
  std::set<const char*> relocatable_files_;
  std::deque<std::string> directives_;
  std::deque<File> files_;
  std::map<const void*, const void*> managed_sections_;  // ends by start
  std::unordered_map<const void*, Entry> entries_;
};

// These two are for the current context, by the address of the host's function or variable.
std::shared_ptr<Kernel> find_kernel(const void* stub);
Symbol find_symbol(const void* host_variable);

}  // namespace cnuas::gpu::runtime
