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

template <typename Reading>
decltype(auto) read_ptx(Reading reading) {
  try {
    return reading();
  } catch (const InputError& error) {
    throw DeviceError(Status::kInvalidPtx, error.what());
  }
}

const Function& decoded_kernel(const Program& program, std::uint32_t index) {
  return *read_ptx([&] { return &program.function(index); });
}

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
  if (region.address + region.bytes > kGlobalBase || !addresses_.add_at(std::move(region)))
    throw DeviceError(Status::kInvalidValue, "that memory is mapped already");
}

void Context::map_host(std::span<std::byte> memory) {
  map({reinterpret_cast<std::uint64_t>(memory.data()),
       memory.size(),
       {std::shared_ptr<void>(), memory.data()}});
}

void Context::map_peer(Region region) { addresses_.add_at(std::move(region)); }

std::uint64_t Context::share(std::uint64_t address) {
  return memory_->share(find(address, 0, "share").memory.get());
}

std::uint64_t Context::open_shared(std::uint64_t key, std::uint64_t bytes) {
  std::shared_ptr<std::byte> memory = memory_->open_shared(key, bytes);
  if (!memory)
    throw DeviceError(Status::kInvalidValue, "the handle's memory has been freed, or is on another blade");
  return addresses_.add(std::move(memory), bytes);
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

ModuleInfo Context::load(const ModuleText& text) {
  const auto module = std::make_shared<Module>(Module{text});
  const auto allocate_variable = [&](std::uint64_t bytes) {
    fill(module->allocations.emplace_back(allocate(bytes)), {}, bytes);
    return find(module->allocations.back(), bytes, "set");
  };
  try {
    read_ptx([&] {
      module->program =
          std::make_unique<Program>(ptx::parse_module(text.pieces), operations_, allocate_variable);
    });
  } catch (const std::exception&) {
    for (const std::uint64_t address : module->allocations) addresses_.remove(address);
    throw;
  }
  ModuleInfo info{.variables = module->program->variables()};
  for (std::uint32_t index = 0; const ptx::Function& function : module->program->headings()) {
    if (function.is_kernel) info.kernels[function.name] = index;
    ++index;
  }
  const std::lock_guard lock(mutex_);
  modules_[info.id = modules_loaded_++] = module;
  return info;
}

void Context::unload(std::uint32_t module) {
  std::unique_lock lock(mutex_);
  const auto unloaded = modules_.extract(module);
  lock.unlock();
  if (!unloaded) throw DeviceError(Status::kInvalidValue, "no such module is loaded");
  for (const std::uint64_t address : unloaded.mapped()->allocations) addresses_.remove(address);
}

std::shared_ptr<const Context::Module> Context::module_with(std::uint32_t module, std::uint32_t kernel) {
  const std::lock_guard lock(mutex_);
  if (const auto found = modules_.find(module); found != modules_.end()) {
    const std::vector<ptx::Function>& functions = found->second->program->headings();
    if (kernel < functions.size() && functions[kernel].is_kernel) return found->second;
  }
  throw DeviceError(Status::kInvalidDeviceFunction, "no such kernel is loaded");
}

KernelInfo Context::describe(std::uint32_t module, std::uint32_t kernel) {
  const std::shared_ptr<const Module> held = module_with(module, kernel);
  const Function& found = decoded_kernel(*held->program, kernel);
  return {found.parameters,  found.parameter_bytes,
          found.local_bytes, found.shared_bytes,
          found.max_threads, found.prints,
          found.uses_heap,   held->program->headings()[kernel].architecture};
}

void Context::launch(const KernelCall& call, std::span<const std::byte> arguments, std::string& printed) {
  const std::shared_ptr<const Module> held = module_with(call.module, call.kernel);
  const Function& kernel = decoded_kernel(*held->program, call.kernel);
  heap_bytes_ = call.heap_bytes;
  const Working working(*memory_);
  run_kernel({*held->program, kernel, call.shape, arguments, addresses_, *this, stopped_, call.time_limit,
              call.printed_bytes, call.call_depth},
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
    const std::uint64_t heap_bytes = heap_bytes_;
    std::shared_ptr<std::byte> memory = memory_->allocate(heap_bytes);
    if (!memory) return 0;
    heap_address_ = addresses_.add(std::move(memory), heap_bytes);
    heap_.emplace(heap_bytes, kHeapAlignment);
  }
  const std::optional<std::uint64_t> offset = heap_->take(bytes);
  return offset ? heap_address_ + *offset : 0;
}

bool Context::heap_free(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  return heap_ && heap_->give_back(address - heap_address_);
}

}  // namespace cnuas::gpu
