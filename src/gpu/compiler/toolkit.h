// What build tools expect of a CUDA toolkit: a directory, a version, and nvcc's account of its settings.
#pragma once

#include <filesystem>
#include <string>

namespace cnuas::gpu::compiler {

// Where CnuasCCL and OpenSHMEM are, with their headers in cnuas/include.
std::filesystem::path library_directory();
// What CUDA_HOME should be.
std::filesystem::path toolkit_home();

std::string version_text();
// The lines with which -v begins. CMake reads the toolkit's directories and the architecture from them.
std::string settings_text(unsigned architecture);

}  // namespace cnuas::gpu::compiler
