#pragma once

#include <mutex>

#include "gpu/device/device.h"
#include "gpu/device/memory.h"

namespace cnuas::gpu {

// A device that does its work in this process, on memory from anywhere.
class Context : public Device, private KernelHeap {
 public:
  // Its allocations get addresses from `first_address` up.
  Context(std::unique_ptr<Memory> memory, std::uint64_t first_address,
          const SimdTarget& target = chosen_simd_target());

  DeviceState state() override;
  std::uint64_t allocate(std::uint64_t bytes) override;
  void map_host(std::span<std::byte> memory) override;
  void map_peer(Region region) override;
  std::uint64_t share(std::uint64_t address) override;
  std::uint64_t open_shared(std::uint64_t key, std::uint64_t bytes) override;
  void release(std::uint64_t address) override;
  void write(std::uint64_t to, std::span<const std::byte> from) override;
  void read(std::span<std::byte> to, std::uint64_t from) override;
  void copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) override;
  void fill(std::uint64_t to, std::byte value, std::uint64_t bytes) override;
  ModuleInfo load(const ModuleText& text) override;
  void unload(std::uint32_t module) override;
  KernelInfo describe(std::uint32_t module, std::uint32_t kernel) override;
  void launch(const KernelCall& call, std::span<const std::byte> arguments, std::string& printed) override;
  void multiply(const MatrixProduct& product) override;
  std::shared_ptr<std::byte> reach(std::uint64_t address, std::uint64_t bytes) override;
  link::Cable plug() override;
  void stop() override { stopped_ = true; }

  Memory& memory() const { return *memory_; }
  // For memory that the program has at one address and this process at another.
  void map(Region region);
  // Throws DeviceError, which says what is wrong with the address, unless one region holds all the bytes.
  Region find(std::uint64_t address, std::uint64_t bytes, const char* use) const;

 private:
  struct Module {
    ModuleText text;
    std::vector<std::uint64_t> allocations;
    std::unique_ptr<Program> program;
  };

  std::shared_ptr<const Module> module_with(std::uint32_t module, std::uint32_t kernel);
  std::uint64_t heap_allocate(std::uint64_t bytes) override;
  bool heap_free(std::uint64_t address) override;

  std::unique_ptr<Memory> memory_;
  AddressSpace addresses_;
  Operations operations_;
  std::atomic<bool> stopped_ = false;
  std::atomic<std::uint64_t> heap_bytes_ = 0;
  std::mutex mutex_;  // for all that follows
  std::map<std::uint32_t, std::shared_ptr<const Module>> modules_;
  std::uint32_t modules_loaded_ = 0;
  std::uint64_t heap_address_ = 0;
  std::optional<Extents> heap_;
};

}  // namespace cnuas::gpu
