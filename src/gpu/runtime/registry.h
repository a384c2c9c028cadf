// The kernels and variables of the program's source files, which clang's host code registers before main().
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gpu/ptx/link.h"
#include "gpu/runtime/runtime.h"

namespace cnuas::gpu::runtime {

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

    // The module's kernel or variable, or null.
    template <typename Symbol>
    const Symbol* in(const std::map<std::string, Symbol>& symbols) const {
      auto found = file->image->units > 1 ? symbols.find(ptx::private_name(name, file->unit)) : symbols.end();
      if (found == symbols.end()) found = symbols.find(name);
      return found != symbols.end() ? &found->second : nullptr;
    }
  };

  static Registry& instance();

  File& add_file(std::string_view ptx);
  void add_kernel(const File& file, const void* stub, const char* name);
  void add_managed_section(const char* start, const char* end);
  void add_variable(File& file, void* on_host, const char* name, std::size_t bytes);
  void finish_file(const File& file);

  // Refuses an address that was never registered.
  Entry find(const void* on_host, cudaError_t refusal, const char* words);

 private:
  std::mutex mutex_;
  std::deque<Image> images_;
  Image* relocatable_ = nullptr;  // the image that further files may join, until it is first used
  std::deque<File> files_;
  std::map<const void*, const void*> managed_sections_;  // ends by start
  std::unordered_map<const void*, Entry> entries_;
};

}  // namespace cnuas::gpu::runtime
