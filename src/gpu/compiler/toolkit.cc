#include "gpu/compiler/toolkit.h"

#include <fmt/core.h>

#include "gpu/include/cnuas/version.h"
#include "os/process.h"

namespace cnuas::gpu::compiler {

std::filesystem::path library_directory() {
  return (os::own_executable().parent_path() / "../lib").lexically_normal();
}

std::filesystem::path toolkit_home() { return library_directory() / "cnuas" / "cuda"; }

// CMake looks for the quoted words, and makefiles for the one line that has "release".
std::string version_text() {
  return fmt::format(
      "cnuas-cc {0}\n"
      "The CUDA compiler of Cnuas. It is built on clang, and has none of NVIDIA's software.\n"
      "For build tools, it stands in for \"nvcc: NVIDIA (R) Cuda compiler driver\".\n"
      "Cuda compilation tools, release {1}.{2}, V{1}.{2}.0\n",
      CNUAS_VERSION, __CNUAS_CUDA_MAJOR, __CNUAS_CUDA_MINOR);
}

std::string settings_text(unsigned architecture) {
  return fmt::format(
      "#$ TOP={0}\n"
      "#$ INCLUDES=\"-I{0}/include\"\n"
      "#$ LIBRARIES=\"-L{0}/lib64\"\n"
      "#$ DEVICE_CODE=-arch compute_{1}\n",
      toolkit_home().native(), architecture);
}

}  // namespace cnuas::gpu::compiler
