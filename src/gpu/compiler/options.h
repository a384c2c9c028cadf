// nvcc's command line, sorted into what each step of the build needs.
#pragma once

#include <string>
#include <vector>

namespace cnuas::gpu::compiler {

using Words = std::vector<std::string>;

struct Input {
  enum class Kind { kCuda, kCpp, kC, kForLinker };
  Kind kind;
  std::string word;  // a file, or a flag whose place among the files matters
};

struct Options {
  enum class Goal {
    kProgram,
    kObjects,
    kPtx,
    kPreprocessed,
    kDependencies,
    kDeviceLink,
    kLibrary,
    kHome,
    kHelp,
    kVersion
  };

  Goal goal = Goal::kProgram;
  std::string output;
  std::vector<Input> inputs;
  std::string standard = "-std=gnu++17";
  Words everywhere;  // for each compilation
  Words host;        // for host code, and for linking
  Words device{"-O3"};
  Words dependencies;
  std::string language;  // from -x
  // Those of -arch and -gencode, as 80 for sm_80.
  std::vector<unsigned> architectures;
  bool relocatable = false;
  bool flushes_subnormals = false;
  bool verbose = false;
  bool run = false;

  // The one that device code is compiled for: the highest that the device has, or else the nearest.
  unsigned architecture() const;
  bool makes_one_file() const {
    return goal == Goal::kProgram || goal == Goal::kLibrary || goal == Goal::kDeviceLink;
  }
};

// Both throw InputError. The second tells each file's kind from -x or from its name.
Options parse_options(const Words& arguments);
void classify_inputs(Options& options);

extern const char kUsage[];

}  // namespace cnuas::gpu::compiler
