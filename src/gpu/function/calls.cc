#include "gpu/function/calls.h"

#include <sstream>

namespace cnuas::gpu::function {

// Words with spaces between; a PTX name has none in it.
std::string describe_module(const ModuleInfo& module) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << module.id;
  for (const auto& [name, symbol] : module.variables)
    text << " variable " << name << ' ' << symbol.address << ' ' << symbol.bytes;
  for (const auto& [name, kernel] : module.kernels) {
    text << " kernel " << name << ' ' << kernel.index << ' ' << kernel.parameter_bytes << ' '
         << kernel.local_bytes << ' ' << kernel.shared_bytes << ' ' << kernel.max_threads << ' '
         << kernel.prints << ' ' << kernel.uses_heap << ' ' << kernel.parameters.size();
    for (const Slot& slot : kernel.parameters) text << ' ' << slot.offset << ' ' << slot.bytes;
  }
  return text.str();
}

ModuleInfo read_module_description(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  ModuleInfo module;
  words >> module.id;
  for (std::string kind, name; words >> kind >> name;) {
    if (kind == "variable") {
      words >> module.variables[name].address >> module.variables[name].bytes;
      continue;
    }
    KernelInfo& kernel = module.kernels[name];
    std::size_t count = 0;
    words >> kernel.index >> kernel.parameter_bytes >> kernel.local_bytes >> kernel.shared_bytes >>
        kernel.max_threads >> kernel.prints >> kernel.uses_heap >> count;
    kernel.parameters.resize(count);
    for (Slot& slot : kernel.parameters) words >> slot.offset >> slot.bytes;
  }
  return module;
}

}  // namespace cnuas::gpu::function
