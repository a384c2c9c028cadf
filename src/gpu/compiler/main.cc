// cnuas-cc. Clang compiles each .cu file twice: to PTX for the device, and then for the host with that text
// embedded, which CnuasRT decodes when the program first needs it.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text_file.h"
#include "gpu/compiler/dialect.h"
#include "gpu/compiler/host_symbols.h"
#include "gpu/compiler/options.h"
#include "gpu/compiler/toolkit.h"
#include "gpu/include/cnuas/version.h"
#include "os/process.h"
#include "os/program.h"

namespace cnuas::gpu::compiler {
namespace {

namespace fs = std::filesystem;
using Goal = Options::Goal;

constexpr std::size_t kMaxSourceBytes = 1 << 30;

// The step has said what went wrong.
struct StepFailed {
  int status;
};

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Build {
 public:
  explicit Build(const Options& options) : options_(options) {
    std::string pattern = fs::temp_directory_path() / "cnuas-cc-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) os::throw_errno("make a temporary directory");
    scratch_ = pattern;
  }
  ~Build() { fs::remove_all(scratch_); }

  void run() {
    // The runtime links device code, but makefiles expect an object of this step.
    if (options_.goal == Goal::kDeviceLink)
      return run_clang({"-c", "-x", "c", "/dev/null", "-o", output_or("a_dlink.o")});
    Words linked;
    for (const Input& input : options_.inputs) {
      linked.push_back(input.kind == Input::Kind::kForLinker ? input.word : compile(input, linked.size()));
    }
    if (options_.goal == Goal::kLibrary) {
      std::erase_if(linked, [](const std::string& word) { return word.starts_with('-'); });
      fs::remove(output_or("a.a"));
      run_step(Words{"ar", "qcs", output_or("a.a")} + linked);
    }
    if (options_.goal != Goal::kProgram) return;
    const std::string program = output_or("a.out");
    // The toolkit's libraries come before any that the user's flags name, and CnuasCCL after. CMake copies
    // this command's directories into projects, so the last is named only where it may be wanted.
    if (std::ranges::any_of(linked, [](const std::string& word) { return word.starts_with("-l"); }))
      linked = linked + Words{"-L" + library_.native(), "-Xlinker", "-rpath", "-Xlinker", library_};
    run_clang(Words{"-L" + (home_ / "lib64").native()} + options_.host + linked +
              Words{"-o", program, "-lcudart"});
    if (options_.run) run_step({fs::absolute(program)});
  }

 private:
  std::string output_or(const char* usual) const { return options_.output.empty() ? usual : options_.output; }
  bool only_preprocesses() const {
    return options_.goal == Goal::kPreprocessed || options_.goal == Goal::kDependencies;
  }

  void run_step(const Words& command) const {
    if (options_.verbose) {
      std::string line = "#$";
      for (const std::string& word : command)
        line +=
            word.starts_with("-L") || word.find(' ') != std::string::npos ? " \"" + word + '"' : " " + word;
      fmt::print(stderr, "{}\n", line);
    }
    if (const int status = os::wait_for_exit(os::fork_child([&] { os::exec_command(command); })))
      throw StepFailed{status};
  }

  void run_clang(Words arguments) const {
    const char* chosen = std::getenv("CNUAS_CLANG");
    // GCC's OpenMP library is always there. For that, clang compiles a parallel region to run on one thread.
    std::replace(arguments.begin(), arguments.end(), std::string("-fopenmp"),
                 std::string("-fopenmp=libgomp"));
    try {
      run_step(Words{chosen != nullptr ? chosen : "clang++-19", "-Qunused-arguments"} + arguments);
    } catch (const StepFailed& failed) {
      if (failed.status != 127) throw;
      throw Failure("clang 19 is needed: install Debian's clang-19, or name another in CNUAS_CLANG");
    }
  }

  std::string output_for(const Input& input, std::size_t number) const {
    if (options_.makes_one_file()) return scratch_ / fmt::format("{}.o", number);
    if (!options_.output.empty()) return options_.output;
    if (only_preprocesses()) return "-";
    return fs::path(input.word).filename().replace_extension(options_.goal == Goal::kPtx ? ".ptx" : ".o");
  }

  // The flags that have clang read a mended copy under the file's own name, if it needs one.
  Words mend_dialect(const std::string& source) const {
    const std::string text = read_file(source, kMaxSourceBytes), mended = in_clangs_dialect(text);
    if (mended == text) return {};
    const std::string copy = scratch_ / "mended.cu";
    write_file(copy, mended);
    return {"-Xclang", "-remap-file", "-Xclang", source + ";" + copy};
  }

  // What both of clang's passes over a .cu file need.
  Words cuda_flags(const std::string& source) const {
    Words flags{"-D__CUDACC__",
                "-D__CNUAS__",
                fmt::format("-D__CUDACC_VER_MAJOR__={}", __CNUAS_CUDA_MAJOR),
                fmt::format("-D__CUDACC_VER_MINOR__={}", __CNUAS_CUDA_MINOR),
                "-D__CUDACC_VER_BUILD__=0",
                fmt::format("-D__CUDA_ARCH_LIST__={}0", options_.architecture()),
                "-idirafter",
                home_ / "include" / "cnuas" / "openmp",
                "-nocudainc",
                "-nocudalib",
                "--cuda-path=/nonexistent",
                fmt::format("--cuda-gpu-arch=sm_{}", options_.architecture()),
                "--cuda-feature=+ptx70",
                "-Wno-unknown-cuda-version",
                "-Wno-c++11-narrowing",
                "-Wno-vla-cxx-extension",
                "-Wno-register",
                "-Wno-reserved-user-defined-literal",
                "-Wno-writable-strings",
                "-Wno-pass-failed",
                "-Wno-cuda-compat",
                "-Xclang",
                "-target-sdk-version=11.0"};
    // CMake learns from this macro which flags the compiler takes. Elsewhere it would select code that only
    // nvcc can read.
    if (fs::path(source).filename() == "CMakeCUDACompilerId.cu") flags.emplace_back("-D__NVCC__");
    if (options_.relocatable) {
      // Both passes must give a static variable the same name, and no other file may.
      std::string identity = fs::absolute(source);
      for (const std::string& flag : options_.everywhere) identity += flag;
      // Clang's driver hands the option on only to the device's pass.
      const std::string id = fmt::format("-cuid={}", std::hash<std::string>()(identity));
      flags = flags + Words{"-fgpu-rdc", "-D__CUDACC_RDC__", id, "-Xclang", id};
    }
    return flags + Words{"-x", "cuda", source};
  }

  void compile_for_device(const Words& common, const std::string& output) const {
    // LLVM has no library to call for PTX. The first flag keeps maths builtins as calls, which the device
    // resolves, and the others expand 128-bit division and conversion in place.
    const Words libraryless{"-fmath-errno", "-mllvm", "-expand-div-rem-bits=64", "-mllvm",
                            "-expand-fp-convert-bits=64"};
    run_clang(common + options_.device + libraryless + Words{"--cuda-device-only", "-S", "-o", output});
  }

  // The flags with which the host's pass takes the PTX in.
  Words embed(const std::string& ptx) const {
    Words flags{"-Xclang", "-fcuda-include-gpubinary", "-Xclang", ptx};
    if (options_.relocatable) {
      const fs::path symbols = scratch_ / "device_symbols.s";
      write_file(symbols, device_symbols_for_linker(read_file(ptx, kMaxSourceBytes)));
      flags.push_back(fmt::format("-D__CNUAS_DEVICE_SYMBOLS=\"{}\"", symbols.native()));
    }
    if (!(std::ofstream(ptx, std::ios::app) << '\0' << std::flush)) os::throw_errno("write " + ptx);
    return flags;
  }

  void correct_symbols(const std::string& object) const {
    if (!fs::is_regular_file(object)) return;
    const std::string corrections = symbol_corrections(os::run_command({"nm", "-j", object}).output);
    if (corrections.empty()) return;
    write_file(scratch_ / "corrections", corrections);
    run_step({"objcopy", "@" + (scratch_ / "corrections").native(), object});
  }

  std::string compile(const Input& input, std::size_t number) const {
    std::string output = output_for(input, number);
    // The toolkit's headers come first, in case the user's flags name another's. CnuasCCL's come last, so
    // that a user's own NCCL wins.
    Words common = Words{"-I" + (home_ / "include").native()} + options_.everywhere +
                   Words{"-isystem", library_ / "cnuas" / "include"};
    const Words host =
        options_.host + options_.dependencies + Words{only_preprocesses() ? "-E" : "-c", "-o", output};
    if (input.kind != Input::Kind::kC) common.push_back(options_.standard);
    if (input.kind != Input::Kind::kCuda) {
      if (options_.goal == Goal::kPtx)
        throw InputError("{} is not CUDA, so it has no PTX; add -x cu if it is", input.word);
      // As with nvcc, plain C and C++ go to GCC, whose dialect they were written in.
      run_step(Words{"g++"} + common + host +
               Words{"-x", input.kind == Input::Kind::kC ? "c" : "c++", input.word});
      return output;
    }
    common = Words{"-include", home_ / "include" / "cuda_runtime.h"} + common + cuda_flags(input.word);
    if (only_preprocesses()) {
      run_clang(common + host + Words{"--cuda-host-only"});
      return output;
    }
    common = common + mend_dialect(input.word);
    const std::string ptx = options_.goal == Goal::kPtx ? output : (scratch_ / "device.ptx").native();
    compile_for_device(common, ptx);
    if (options_.goal == Goal::kPtx) return output;
    run_clang(common + host + embed(ptx) + Words{"--cuda-host-only"});
    correct_symbols(output);
    return output;
  }

  const Options& options_;
  const fs::path library_ = library_directory(), home_ = toolkit_home();
  fs::path scratch_;
};

void build(Options options) {
  if (options.goal == Goal::kHelp) return fmt::print("{}", kUsage);
  if (options.goal == Goal::kVersion) return fmt::print("{}", version_text());
  if (options.goal == Goal::kHome) return fmt::print("{}\n", toolkit_home().native());
  if (options.verbose) fmt::print(stderr, "{}", settings_text(options.architecture()));
  classify_inputs(options);
  if (options.inputs.empty()) throw InputError("no file to compile; try `cnuas-cc --help`");
  const auto sources = std::count_if(options.inputs.begin(), options.inputs.end(), [](const Input& input) {
    return input.kind != Input::Kind::kForLinker;
  });
  if (!options.makes_one_file() && sources > 1 && !options.output.empty()) {
    throw InputError("-o names one output, but there are {} sources; compile them one at a time", sources);
  }
  for (const Input& input : options.inputs) {
    if (input.word.starts_with('-')) continue;
    if (!fs::exists(input.word)) throw InputError("{}: no such file", input.word);
    if (fs::exists(options.output) && fs::equivalent(input.word, options.output)) {
      throw InputError("{} is an input, and -o would overwrite it", input.word);
    }
  }
  const bool has_device_code = std::ranges::count(options.inputs, Input::Kind::kCuda, &Input::kind) != 0;
  if (has_device_code && !options.architectures.empty() &&
      std::ranges::count(options.architectures, options.architecture()) == 0) {
    fmt::print(stderr, "cnuas-cc: warning: CnuasGPU runs sm_61 to sm_{}, so this is compiled for sm_{}\n",
               __CNUAS_CAPABILITY, options.architecture());
  }
  Build(options).run();
}

}  // namespace
}  // namespace cnuas::gpu::compiler

int main(int argc, char** argv) {
  namespace compiler = cnuas::gpu::compiler;
  return cnuas::os::run_main("cnuas-cc", [&] {
    try {
      compiler::build(compiler::parse_options({argv + 1, argv + argc}));
      return 0;
    } catch (const compiler::StepFailed& failed) {
      return failed.status;
    }
  });
}
