#pragma once

#include <string>

namespace cnuas::gpu::compiler {

// Rewrites what nvcc reads and clang refuses, keeping every line in its place: a launch whose brackets an
// editor has parted, as in `k<< <1, 32>> >(x)`, and a special register with one percent sign in inline PTX.
std::string in_clangs_dialect(std::string text);

}  // namespace cnuas::gpu::compiler
