// Gives a .cu file's object the symbols that other files and the linker expect of nvcc's.
#pragma once

#include <string>
#include <string_view>

namespace cnuas::gpu::compiler {

// From an object's symbols, one a line, the options with which objcopy corrects them, one a line.
// Clang calls a kernel's host side `__device_stub__NAME`, where plain C++ that takes its address says NAME.
// With -rdc it leaves the file's registration to a function that nvcc's device link would have made.
std::string symbol_corrections(const std::string& symbols);

// Assembly that defines a host symbol for each device function and variable that the PTX exports, and needs
// one for each that it imports. The host's linker then takes from an archive the members that only device
// code uses, and reports what is missing or defined twice.
std::string device_symbols_for_linker(std::string_view ptx);

}  // namespace cnuas::gpu::compiler
