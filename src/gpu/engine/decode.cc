#include <cxxabi.h>

#include <cstring>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/engine/handlers.h"
#include "gpu/engine/lowering.h"
#include "gpu/ptx/link.h"

namespace cnuas::gpu {
namespace {

void place_variables(Linkage& linkage, const std::function<Region(std::uint64_t)>& allocate) {
  std::vector<std::pair<const ptx::Variable*, Region>> placed;
  for (const ptx::Variable& variable : linkage.module.variables) {
    if (variable.space == ptx::Space::kShared) {
      linkage.addresses[variable.name] = linkage.add_shared(variable);
    } else if (variable.space != ptx::Space::kGlobal && variable.space != ptx::Space::kConstant) {
      throw InputError("PTX line {}: {} must be declared in a function", variable.line,
                       quote_word(variable.name));
    } else if (variable.host_address != 0) {
      linkage.addresses[variable.name] = variable.host_address;
    } else if (variable.visibility != ptx::Visibility::kExternal) {
      const Region& region = placed.emplace_back(&variable, allocate(variable.bytes)).second;
      linkage.addresses[variable.name] = region.address;
      linkage.program.variables[variable.name] = {region.address, variable.bytes};
    }
  }
  for (const auto& [variable, region] : placed)
    initialise_variable(*variable, region.memory.get(), linkage.addresses);
}

void gather_needs(Program& program, Function& kernel) {
  std::set<std::uint32_t> slots(kernel.shared_slots.begin(), kernel.shared_slots.end());
  std::set<std::uint32_t> reached;
  for (std::vector<const Function*> pending{&kernel}; !pending.empty();) {
    const Function& caller = *pending.back();
    pending.pop_back();
    slots.insert(caller.shared_slots.begin(), caller.shared_slots.end());
    for (const Op& op : caller.ops) {
      kernel.prints |= op.run == handlers::print;
      kernel.uses_heap |= op.run == handlers::heap_allocate || op.run == handlers::heap_free;
    }
    const auto reach = [&](std::uint32_t index) {
      if (!program.functions[index].is_kernel && reached.insert(index).second)
        pending.push_back(&program.functions[index]);
    };
    for (const std::uint32_t index : caller.callees) reach(index);
    for (std::uint32_t index = 0; caller.calls_through_pointers && index < program.functions.size(); ++index)
      reach(index);
  }
  kernel.shared_slots.assign(slots.begin(), slots.end());
  for (const std::uint32_t slot : slots) kernel.shared_bytes += program.shared_variables[slot].bytes;
}

}  // namespace

void initialise_variable(const ptx::Variable& variable, std::byte* memory, const Addresses& addresses) {
  std::byte* next = memory;
  for (const ptx::Operand& element : variable.initial) {
    std::uint64_t bits = 0;
    if (element.kind != ptx::Operand::Kind::kName) {
      bits = literal_bits(element, variable.type);
    } else if (const auto found = addresses.find(element.name); found != addresses.end()) {
      bits = found->second + element.offset;
    } else if (!element.name.starts_with("__cxa_")) {  // a pure virtual function, which stays null
      throw InputError("PTX line {}: {} cannot start as the address of {}, which is not known here",
                       variable.line, quote_word(demangled(variable.name)),
                       quote_word(demangled(element.name)));
    }
    std::memcpy(next, &bits, variable.type.bytes());
    next += variable.type.bytes();
  }
}

std::uint64_t Linkage::add_shared(const ptx::Variable& variable) {
  if (variable.visibility == ptx::Visibility::kExternal) return shared_address(0);
  if (variable.bytes > kMaxSharedBytes || program.shared_variables.size() == kSharedSlots) {
    throw InputError(
        "PTX line {}: {} is over the limit of {} bytes, or of {} shared variables in a source file",
        variable.line, quote_word(demangled(variable.name)), kMaxSharedBytes, kSharedSlots - 1);
  }
  program.shared_variables.push_back({variable.name, variable.bytes});
  return shared_address(program.shared_variables.size() - 1);
}

Program decode(const ptx::Module& module, const Operations& operations,
               const std::function<Region(std::uint64_t bytes)>& allocate) {
  Program program{.shared_variables = {{"dynamic shared memory"}}, .files = module.files};
  Linkage linkage{module, operations, program, ConstantPool(program.constants)};
  std::vector<const ptx::Function*> sources;
  for (const ptx::Function& source : module.functions) {
    if (!source.defined) continue;
    linkage.addresses[source.name] = kFunctionBase + sources.size();
    sources.push_back(&source);
    program.functions.push_back(
        {.name = source.name,
         .is_kernel = source.is_kernel,
         .max_threads = source.max_threads != 0 ? source.max_threads : kMaxThreadsPerBlock});
  }
  place_variables(linkage, allocate);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    Lowering(linkage, *sources[index], program.functions[index]).run();
  }
  for (Function& function : program.functions) {
    if (function.is_kernel) gather_needs(program, function);
  }
  return program;
}

std::string demangled(const std::string& symbol) {
  const std::string name = symbol.substr(0, symbol.find(ptx::kPrivateMark));
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

}  // namespace cnuas::gpu
