#include <cxxabi.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/engine/handlers.h"
#include "gpu/engine/lowering.h"
#include "gpu/ptx/link.h"

namespace cnuas::gpu {
namespace {

// Whether the text has the name, and not just as a part of a longer one.
bool mentions(std::string_view text, std::string_view name) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(text[at]) != 0 || text[at] == '_' || text[at] == '$');
  };
  for (std::size_t from = 0;
       const void* found = memmem(text.data() + from, text.size() - from, name.data(), name.size());) {
    const std::size_t at = static_cast<const char*>(found) - text.data();
    if (!joins(at - 1) && !joins(at + name.size())) return true;
    from = at + 1;
  }
  return false;
}

std::string_view as_written(std::string_view name) { return name.substr(0, name.find(ptx::kPrivateMark)); }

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
  if (variable.is_dynamic_shared()) return shared_address(0);
  if (variable.bytes > kMaxSharedBytes || shared_variables.size() == kSharedSlots) {
    throw InputError(
        "PTX line {}: {} is over the limit of {} bytes, or of {} shared variables in a source file",
        variable.line, quote_word(demangled(variable.name)), kMaxSharedBytes, kSharedSlots - 1);
  }
  shared_variables.push_back({variable.name, variable.bytes});
  return shared_address(shared_variables.size() - 1);
}

Program::Program(ptx::Module module, const Operations& operations,
                 const std::function<Region(std::uint64_t bytes)>& allocate)
    : linkage_{std::move(module), operations} {
  std::erase_if(linkage_.module.functions, [](const ptx::Function& function) { return !function.defined; });
  ready_ = std::vector<std::atomic<const Function*>>(headings().size());
  decoded_.resize(headings().size());
  for (std::size_t index = 0; index < headings().size(); ++index)
    linkage_.addresses[headings()[index].name] = kFunctionBase + index;
  linkage_.shared_variables.reserve(kSharedSlots);
  linkage_.shared_variables.push_back({"dynamic shared memory"});
  place_variables(allocate);
}

void Program::place_variables(const std::function<Region(std::uint64_t)>& allocate) {
  std::vector<std::pair<const ptx::Variable*, Region>> placed;
  for (const ptx::Variable& variable : linkage_.module.variables) {
    const bool is_defined = variable.visibility != ptx::Visibility::kExternal;
    if (variable.space == ptx::Space::kShared) {
      // A file may declare with no size an array that another defines.
      if (is_defined || (variable.is_dynamic_shared() && !linkage_.addresses.contains(variable.name)))
        linkage_.addresses[variable.name] = linkage_.add_shared(variable);
    } else if (variable.space != ptx::Space::kGlobal && variable.space != ptx::Space::kConstant) {
      throw InputError("PTX line {}: {} must be declared in a function", variable.line,
                       quote_word(variable.name));
    } else if (variable.host_address != 0) {
      linkage_.addresses[variable.name] = variable.host_address;
    } else if (is_defined) {
      const Region& region = placed.emplace_back(&variable, allocate(variable.bytes)).second;
      linkage_.addresses[variable.name] = region.address;
      variables_[variable.name] = {region.address, variable.bytes};
    }
  }
  for (const auto& [variable, region] : placed)
    initialise_variable(*variable, region.memory.get(), linkage_.addresses);
}

const Function& Program::make_ready(std::size_t index) const {
  const std::lock_guard lock(mutex_);
  Function& function = decoded(index);
  if (ready_[index] == nullptr && function.is_kernel) gather_needs(function);
  ready_[index] = &function;
  return function;
}

Function& Program::decoded(std::size_t index) const {
  if (decoded_[index]) return *decoded_[index];
  const ptx::Function source = ptx::read_function(linkage_.module, headings()[index]);
  Function function{.name = source.name,
                    .is_kernel = source.is_kernel,
                    .max_threads = source.max_threads != 0 ? source.max_threads : kMaxThreadsPerBlock};
  Lowering(linkage_, source, function).run();
  for (const Op& op : function.ops) {
    function.prints |= op.run == handlers::print;
    function.uses_heap |= op.run == handlers::heap_allocate || op.run == handlers::heap_free;
  }
  return *(decoded_[index] = std::make_unique<Function>(std::move(function)));
}

// What a call through a pointer may need, as if of one function. It is found by searching the text, since
// most such functions are never called: NCCL has hundreds.
const Function& Program::any_callee() const {
  if (any_callee_) return *any_callee_;
  const auto is_used = [&](std::string_view name) {
    return std::ranges::any_of(headings(), [&](const ptx::Function& function) {
      return !function.is_kernel && mentions(function.text, name);
    });
  };
  Function any{.prints = is_used("vprintf"), .uses_heap = is_used("malloc") || is_used("free")};
  std::set<std::string_view> searched;
  for (const ptx::Variable& variable : linkage_.module.variables) {
    const auto address = linkage_.addresses.find(variable.name);
    if (variable.space == ptx::Space::kShared && address != linkage_.addresses.end() &&
        searched.insert(variable.name).second && is_used(as_written(variable.name)))
      any.shared_slots.push_back(
          static_cast<std::uint32_t>((address->second - kSharedBase) / kSharedSlotBytes));
  }
  for (std::uint32_t index = 0; index < headings().size(); ++index) {
    // Only decoding gives a function's own shared variables their slots.
    if (!headings()[index].is_kernel && mentions(headings()[index].text, ".shared"))
      any.callees.push_back(index);
  }
  return any_callee_.emplace(std::move(any));
}

void Program::gather_needs(Function& kernel) const {
  std::set<std::uint32_t> slots;
  std::set<const Function*> reached;
  for (std::vector<const Function*> pending{&kernel}; !pending.empty();) {
    const Function& caller = *pending.back();
    pending.pop_back();
    if (!reached.insert(&caller).second) continue;
    slots.insert(caller.shared_slots.begin(), caller.shared_slots.end());
    kernel.prints |= caller.prints;
    kernel.uses_heap |= caller.uses_heap;
    for (const std::uint32_t index : caller.callees) {
      if (!headings()[index].is_kernel) pending.push_back(&decoded(index));
    }
    if (caller.calls_through_pointers) pending.push_back(&any_callee());
  }
  kernel.shared_slots.assign(slots.begin(), slots.end());
  for (const std::uint32_t slot : slots) kernel.shared_bytes += shared_variable(slot).bytes;
}

std::string demangled(const std::string& symbol) {
  const std::string name(as_written(symbol));
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

}  // namespace cnuas::gpu
