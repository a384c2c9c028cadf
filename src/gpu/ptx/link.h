// Separate compilation: several source files' PTX as one module.
#pragma once

#include "gpu/ptx/module.h"

namespace cnuas::gpu::ptx {

// cnuas-cc ends with this the PTX of a file that is to be linked with others.
inline constexpr std::string_view kRelocatableMark = "// relocatable\n";

// What a linked module calls a static function or variable of one of its files. PTX's own names have no mark.
inline constexpr char kPrivateMark = '@';
std::string private_name(const std::string& name, std::size_t unit);

// Throws InputError if two define the same name.
Module link(std::vector<Module> units);

}  // namespace cnuas::gpu::ptx
