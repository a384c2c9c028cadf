#include "gpu/device/context.h"

#include <cstring>

#include "base/error.h"
#include "gpu/device/matrix_unit.h"
#include "os/unix_socket.h"

namespace cnuas::gpu {
namespace {

constexpr std::uint64_t kHeapAlignment = 16;

class Working {
 public:
  explicit Working(Memory& memory) : memory_(memory) { memory_.note_work(true); }
  ~Working() { memory_.note_work(false); }

 private:
  Memory& memory_;
};

}  // namespace

Context::Context(std::unique_ptr<Memory> memory, std::uint64_t first_address, const SimdTarget& target)
    : memory_(std::move(memory)), addresses_(first_address), operations_(target) {}

DeviceState Context::state() { return {memory_->total_bytes(), memory_->free_bytes(), processor_count()}; }

std::uint64_t Context::allocate(std::uint64_t bytes) {
  std::shared_ptr<std::byte> memory = memory_->allocate(bytes);
  if (!memory) throw DeviceError(Status::kOutOfMemory, "");
  return addresses_.add(std::move(memory), bytes);
}

void Context::map(Region region) {
  if (!addresses_.add_at(std::move(region)))
    throw DeviceError(Status::kInvalidValue, "that memory is mapped already");
}

void Context::map_host(std::span<std::byte> memory) {
  map({reinterpret_cast<std::uint64_t>(memory.data()),
       memory.size(),
       {std::shared_ptr<void>(), memory.data()}});
}

void Context::release(std::uint64_t address) {
  if (addresses_.remove(address)) return;
  throw DeviceError(Status::kInvalidValue, fmt::format("cannot free {:#x}: the address is {}", address,
                                                       addresses_.explain(address)));
}

Region Context::find(std::uint64_t address, std::uint64_t bytes, const char* use) const {
  if (std::optional<Region> region = addresses_.find(address, bytes)) return std::move(*region);
  throw DeviceError(Status::kInvalidValue, fmt::format("cannot {} {} bytes at {:#x}: the address is {}", use,
                                                       bytes, address, addresses_.explain(address)));
}

std::shared_ptr<std::byte> Context::reach(std::uint64_t address, std::uint64_t bytes) {
  const Region region = find(address, bytes, "use");
  return {region.memory, region.at(address)};
}

link::Cable Context::plug() {
  const std::string port = memory_->link_socket();
  return {.socket = std::filesystem::is_symlink(port) ? os::connect_unix(port, SOCK_SEQPACKET) : os::Fd()};
}

void Context::write(std::uint64_t to, std::span<const std::byte> from) {
  std::memmove(find(to, from.size(), "write").at(to), from.data(), from.size());
}

void Context::read(std::span<std::byte> to, std::uint64_t from) {
  std::memmove(to.data(), find(from, to.size(), "read").at(from), to.size());
}

void Context::copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) {
  write(to, {find(from, bytes, "read").at(from), bytes});
}

void Context::fill(std::uint64_t to, std::byte value, std::uint64_t bytes) {
  std::memset(find(to, bytes, "set").at(to), static_cast<int>(value), bytes);
}

ModuleInfo Context::load(std::string_view ptx) {
  std::vector<std::uint64_t> allocated;
  const auto allocate_variable = [&](std::uint64_t bytes) {
    fill(allocated.emplace_back(allocate(bytes)), {}, bytes);
    return find(allocated.back(), bytes, "set");
  };
  Program decoded;
  try {
    decoded = decode(ptx::parse_module(ptx), operations_, allocate_variable);
  } catch (const std::exception& error) {
    for (const std::uint64_t address : allocated) addresses_.remove(address);
    if (dynamic_cast<const InputError*>(&error) != nullptr)
      throw DeviceError(Status::kInvalidPtx, error.what());
    throw;
  }
  const std::lock_guard lock(mutex_);
  ModuleInfo module{.id = static_cast<std::uint32_t>(programs_.size())};
  const Program& program = programs_.emplace_back(std::move(decoded));
  module.variables.insert(program.variables.begin(), program.variables.end());
  for (std::uint32_t index = 0; index < program.functions.size(); ++index) {
    const Function& kernel = program.functions[index];
    if (!kernel.is_kernel) continue;
    module.kernels[kernel.name] = {index,
                                   kernel.parameters,
                                   kernel.parameter_bytes,
                                   kernel.local_bytes,
                                   kernel.shared_bytes,
                                   kernel.max_threads,
                                   kernel.prints,
                                   kernel.uses_heap};
  }
  return module;
}

void Context::launch(const KernelCall& call, std::span<const std::byte> arguments, std::string& printed) {
  std::unique_lock lock(mutex_);
  const Program* program = call.module < programs_.size() ? &programs_[call.module] : nullptr;
  heap_bytes_ = call.heap_bytes;
  lock.unlock();
  if (program == nullptr || call.kernel >= program->functions.size() ||
      !program->functions[call.kernel].is_kernel) {
    throw DeviceError(Status::kInvalidDeviceFunction, "no such kernel has been loaded");
  }
  const Working working(*memory_);
  run_kernel({*program, program->functions[call.kernel], call.shape, arguments, addresses_, *this, stopped_,
              call.time_limit, call.printed_bytes, call.call_depth},
             printed);
}

void Context::multiply(const MatrixProduct& product) {
  check_sizes(product);
  if (product.m == 0 || product.n == 0) return;
  std::vector<Region> held;
  const auto locate = [&](const MatrixProduct::Matrix& matrix, std::uint64_t rows, std::uint64_t columns,
                          char name) -> void* {
    if (matrix.transposed != 0) std::swap(rows, columns);
    if (rows == 0 || columns == 0) return nullptr;
    // The cap is above any allocation, and keeps the size from wrapping.
    const std::uint64_t bytes =
        std::min((columns - 1) * std::abs(std::int64_t{matrix.leading}) + rows, kGlobalBytesPerDevice) *
        product.element_bytes();
    std::optional<Region> region = addresses_.find(matrix.address, bytes);
    if (!region || matrix.address % product.element_bytes() != 0) {
      throw DeviceError(
          region ? Status::kMisalignedAddress : Status::kIllegalAddress,
          fmt::format("matrix {} of a product needs {} aligned bytes at {:#x}: the address is {}", name,
                      bytes, matrix.address, addresses_.explain(matrix.address)));
    }
    return held.emplace_back(std::move(*region)).at(matrix.address);
  };
  const void* a = locate(product.a, product.m, product.k, 'A');
  const void* b = locate(product.b, product.k, product.n, 'B');
  void* c = locate(product.c, product.m, product.n, 'C');
  const Working working(*memory_);
  multiply_matrices(product, a, b, c, stopped_);
}

std::uint64_t Context::heap_allocate(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!heap_) {
    std::shared_ptr<std::byte> memory = memory_->allocate(heap_bytes_);
    if (!memory) return 0;
    heap_address_ = addresses_.add(std::move(memory), heap_bytes_);
    heap_.emplace(heap_bytes_, kHeapAlignment);
  }
  const std::optional<std::uint64_t> offset = heap_->take(bytes);
  return offset ? heap_address_ + *offset : 0;
}

bool Context::heap_free(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  return heap_ && heap_->give_back(address - heap_address_);
}

}  // namespace cnuas::gpu
