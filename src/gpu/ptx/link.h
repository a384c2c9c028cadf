// Separate compilation: several source files' PTX as one module.
#pragma once

#include "gpu/ptx/module.h"

namespace cnuas::gpu::ptx {

// What a linked module calls a static function or variable of one of its files. PTX's own names have no mark.
inline constexpr char kPrivateMark = '@';
std::string private_name(const std::string& name, std::size_t unit);

// Throws InputError if two define the same name.
Module link(std::vector<Module> units);
// Gives a body that has just been read the names and files of the linked module.
void link_body(Function& function, const Module& whole);

}  // namespace cnuas::gpu::ptx
