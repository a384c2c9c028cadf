#include "gpu/compiler/options.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iomanip>
#include <sstream>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "gpu/include/cnuas/version.h"

namespace cnuas::gpu::compiler {

const char kUsage[] = R"(usage: cnuas-cc [OPTION...] FILE...

Compiles CUDA C++ (.cu), C++ and C for CnuasGPU, and links them with objects and libraries.

  -o FILE              the output
  -c, -ptx, -E         stop at objects, at PTX, or after preprocessing
  -run                 run the program too
  -shared, -lib        make a shared or a static library
  -arch=sm_N           compile device code for compute capability 6.1 to 8.0, by default 7.0; -gencode likewise
  -rdc=true, -dc       let device code call into other source files; -dc is that and -c
  -O0 ... -O3          optimise host and device code; by default device code alone, at -O3
  -g, -lineinfo        name source lines in faults; -g also lets a debugger read host code
  -G                   the same, with device code unoptimised
  -I -D -U -L -l -include -isystem -std -w -x -M -MM -MD -MMD -MP -MF -MT     as usual
  -Xcompiler A,B       for the host compiler; -Xlinker likewise
  --fmad=false         do not fuse multiplies and adds
  --ftz=true           flush subnormal floats to zero; --use_fast_math does so too
  --default-stream per-thread     give each host thread a default stream of its own
  --options-file FILE  read more options from the file
  -v                   show each command
  --home               print the directory that serves as CUDA_HOME

nvcc's options for tuning real hardware, such as -Xptxas and -maxrregcount, are accepted and change nothing.
)";

namespace {

using Kind = Input::Kind;
using Goal = Options::Goal;

// The device runs code for any of these.
constexpr unsigned kArchitectures[] = {61, 62, 70, 72, 75, __CNUAS_CAPABILITY};
constexpr unsigned kUsualArchitecture = 70;
constexpr std::size_t kMaxOptionsFileBytes = 16 << 20;

// These choose or tune real hardware, or switch on what clang always allows.
constexpr char kIgnoredWithValue[] =
    "-code --gpu-code -keep-dir --keep-dir -Xptxas --ptxas-options "
    "-maxrregcount --maxrregcount -ccbin --compiler-bindir -cudart --cudart -m "
    "-Xnvlink -Xfatbin -Xarchive -prec-div --prec-div -prec-sqrt --prec-sqrt -t "
    "--threads "
    "-Xcudafe -diag-suppress --diag-suppress -Werror --Werror --machine ";
constexpr char kIgnored[] =
    "-m64 -expt-relaxed-constexpr --expt-relaxed-constexpr "
    "-extended-lambda --extended-lambda -expt-extended-lambda --expt-extended-lambda "
    "-Wno-deprecated-gpu-targets -res-usage --resource-usage -restrict --restrict "
    "-allow-unsupported-compiler --allow-unsupported-compiler -forward-unknown-to-host-compiler "
    "--forward-unknown-to-host-compiler -keep --keep -src-in-ptx --source-in-ptx -dlto "
    "-extra-device-vectorization --extra-device-vectorization ";

struct Flag {
  enum class Value { kNone, kNeeded, kMayBeJoined };  // "-I dir" and "-I=dir"; the last also allows "-Idir"

  std::string names;  // with spaces between
  Value value = Value::kNone;
  std::function<void(const std::string&)> apply = [](const std::string&) {};
};

Words split(std::string list, std::string_view separators) {
  std::replace_if(
      list.begin(), list.end(), [&](char c) { return separators.find(c) != std::string_view::npos; }, '\n');
  std::istringstream lines(list);
  Words words;
  for (std::string word; std::getline(lines, word);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

const std::string& one_of(const std::string& value, const std::vector<std::string_view>& choices) {
  if (std::count(choices.begin(), choices.end(), value) == 0)
    throw InputError("an option cannot be {}; {}", quote_word(value), suggest_spelling(value, choices));
  return value;
}

bool is_true(const std::string& value) { return one_of(value, {"true", "false"}) == "true"; }

unsigned architecture_named(const std::string& name) {
  if (name == "native" || name == "all" || name == "all-major") return __CNUAS_CAPABILITY;
  const std::size_t start = name.find('_') + 1;
  // A letter may follow, as in sm_90a.
  const std::string digits = name.substr(start, name.find_last_not_of("af") + 1 - start);
  if (const auto number = number_within(digits, 10U, 999U);
      number && (name.starts_with("sm_") || name.starts_with("compute_")))
    return *number;
  throw InputError("{} is not an architecture; give one such as sm_80 or compute_70", quote_word(name));
}

// "arch=compute_80,code=sm_80"
unsigned architecture_generated(const std::string& choice) {
  for (const std::string& part : split(choice, ",\"")) {
    if (part.starts_with("arch=")) return architecture_named(part.substr(part.find('=') + 1));
  }
  throw InputError("-gencode needs a value such as arch=compute_80,code=sm_80, not {}", quote_word(choice));
}

// Such a file may not name another.
Words with_options_files_read(const Words& arguments) {
  Words all;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    if (name != "--options-file" && name != "-optf") {
      all.push_back(*word);
      continue;
    }
    if (name == *word && word + 1 == arguments.end()) throw InputError("{} needs a value", name);
    for (const std::string& file : split(name == *word ? *++word : word->substr(name.size() + 1), ",")) {
      std::istringstream text(read_text_file(file, kMaxOptionsFileBytes));
      // Quotes may begin anywhere in a word, as in -I"my headers".
      for (std::string read; text >> std::ws, !text.eof(); all.push_back(std::exchange(read, {}))) {
        for (std::string piece; text.peek() != EOF && std::isspace(text.peek()) == 0; read += piece) {
          piece.clear();
          text.peek() == '"' ? void(text >> std::quoted(piece))
                             : piece.push_back(static_cast<char>(text.get()));
        }
      }
    }
  }
  return all;
}

Kind kind_of_file(const std::string& file, const std::string& language) {
  const std::string suffix = std::filesystem::path(file).extension();
  if (suffix == ".o" || suffix == ".a" || suffix == ".so" || file.find(".so.") != std::string::npos)
    return Kind::kForLinker;
  const std::string name = language.empty() ? suffix : "." + language;
  if (name == ".cu") return Kind::kCuda;
  if (name == ".cc" || name == ".cpp" || name == ".cxx" || name == ".c++") return Kind::kCpp;
  if (name == ".c") return Kind::kC;
  throw InputError("cannot tell what is in {}; name it .cu, .cpp, .c, .o, .a or .so, or give -x cu",
                   quote_word(file));
}

std::vector<Flag> flags_for(Options& options) {
  using enum Flag::Value;
  using Text = const std::string&;
  const auto goal = [&](Goal chosen) { return [&options, chosen](Text) { options.goal = chosen; }; };
  // Makefiles add -M or -E to the flags that compile, in any order.
  const auto compile = [&](Text) {
    if (options.goal == Goal::kProgram) options.goal = Goal::kObjects;
  };
  const auto add = [](Words& words, const char* flag) {
    return [&words, flag](Text value) { words.push_back(flag + value); };
  };
  const auto add_each = [](Words& words, const char* flag) {
    return [&words, flag](Text list) {
      for (Text value : split(list, ",")) words.push_back(flag + value);
    };
  };
  const auto link = [&](const char* flag) {
    return [&options, flag](Text list) {
      for (Text value : split(list, ",")) options.inputs.push_back({Kind::kForLinker, flag + value});
    };
  };
  const auto lines = [&](Text) {
    options.device.insert(options.device.end(), {"-gline-directives-only", "--cuda-noopt-device-debug"});
  };
  return {
      {"-o --output-file", kMayBeJoined, [&](Text file) { options.output = file; }},
      {"-c --compile -dw --device-w", kNone, compile},
      {"-dc --device-c", kNone,
       [&options, compile](Text none) { compile(none), options.relocatable = true; }},
      {"-rdc --relocatable-device-code", kNeeded, [&](Text truth) { options.relocatable = is_true(truth); }},
      {"-arch --gpu-architecture", kNeeded,
       [&](Text name) { options.architectures.push_back(architecture_named(name)); }},
      {"-gencode --generate-code", kNeeded,
       [&](Text choice) { options.architectures.push_back(architecture_generated(choice)); }},
      {"-dlink --device-link", kNone, goal(Goal::kDeviceLink)},
      {"-lib --lib", kNone, goal(Goal::kLibrary)},
      {"-M --generate-dependencies", kNone,
       [&](Text) { options.goal = Goal::kDependencies, options.dependencies.emplace_back("-M"); }},
      {"-MM --generate-nonsystem-dependencies", kNone,
       [&](Text) { options.goal = Goal::kDependencies, options.dependencies.emplace_back("-MM"); }},
      {"-ptx --ptx", kNone, goal(Goal::kPtx)},
      {"-E --preprocess", kNone, goal(Goal::kPreprocessed)},
      {"--home", kNone, goal(Goal::kHome)},
      {"-h --help", kNone, goal(Goal::kHelp)},
      {"-V --version", kNone, goal(Goal::kVersion)},
      {"-run --run", kNone, [&](Text) { options.run = true; }},
      {"-v --verbose", kNone, [&](Text) { options.verbose = true; }},
      {"-x --x", kNeeded, [&](Text name) { options.language = name; }},
      {"-std --std", kNeeded, [&](Text name) { options.standard = "-std=" + name; }},
      {"-O --optimize", kMayBeJoined,
       [&](Text level) { options.host.push_back("-O" + level), options.device.push_back("-O" + level); }},
      {"-g --debug", kNone, [&options, lines](Text none) { options.host.emplace_back("-g"), lines(none); }},
      {"-G --device-debug", kNone,
       [&options, lines](Text none) { options.device.emplace_back("-O0"), lines(none); }},
      {"-lineinfo --generate-line-info", kNone, lines},
      {"-fmad --fmad", kNeeded,
       [&](Text fuse) {
         options.device.emplace_back(!is_true(fuse) ? "-ffp-contract=off" : "-ffp-contract=fast");
       }},
      {"-ftz --ftz", kNeeded, [&](Text truth) { options.flushes_subnormals = is_true(truth); }},
      {"-use_fast_math --use_fast_math", kNone, [&](Text) { options.flushes_subnormals = true; }},
      {"-default-stream --default-stream", kNeeded,
       [&](Text kind) {
         const bool is_own = one_of(kind, {"legacy", "null", "per-thread"}) == "per-thread";
         options.everywhere.emplace_back(is_own ? "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"
                                                : "-UCUDA_API_PER_THREAD_DEFAULT_STREAM");
       }},
      {"-I --include-path", kMayBeJoined, add_each(options.everywhere, "-I")},
      {"-D --define-macro", kMayBeJoined, add(options.everywhere, "-D")},
      {"-U --undefine-macro", kMayBeJoined, add(options.everywhere, "-U")},
      {"-isystem --system-include", kNeeded, add_each(options.everywhere, "-isystem")},
      {"-include --pre-include", kNeeded, add_each(options.everywhere, "--include=")},
      {"-w --disable-warnings", kNone, add(options.everywhere, "-w")},
      {"-MD", kNone, add(options.dependencies, "-MD")},
      {"-MMD", kNone, add(options.dependencies, "-MMD")},
      {"-MP", kNone, add(options.dependencies, "-MP")},
      {"-MF", kNeeded, add(options.dependencies, "-MF")},
      {"-MT", kNeeded, add(options.dependencies, "-MT")},
      {"-L --library-path", kMayBeJoined, link("-L")},
      {"-l --library", kMayBeJoined, link("-l")},
      {"-Xlinker --linker-options", kNeeded, link("-Wl,")},
      {"-shared --shared", kNone,
       [&](Text) {
         options.inputs.push_back({Kind::kForLinker, "-shared"});
       }},
      {"-Xcompiler --compiler-options", kNeeded,
       [&](Text list) {
         for (Text word : split(list, ", \""))
           (word.starts_with("-D") || word.starts_with("-I") ? options.everywhere : options.host)
               .push_back(word);
       }},
      {kIgnoredWithValue, kNeeded},
      {kIgnored},
  };
}

}  // namespace

unsigned Options::architecture() const {
  if (architectures.empty()) return kUsualArchitecture;
  const unsigned lowest = std::ranges::min(architectures);
  unsigned best = lowest > __CNUAS_CAPABILITY ? __CNUAS_CAPABILITY : kArchitectures[0];
  for (const unsigned known : kArchitectures) {
    if (std::ranges::count(architectures, known) != 0) best = known;
  }
  return best;
}

Options parse_options(const Words& given) {
  const Words arguments = with_options_files_read(given);
  Options options;
  const std::vector<Flag> flags = flags_for(options);
  const auto find = [&](std::string_view name) {
    return std::find_if(flags.begin(), flags.end(), [&](const Flag& flag) {
      const Words names = split(flag.names, " ");
      return std::count(names.begin(), names.end(), name) > 0;
    });
  };
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    if (!word->starts_with('-')) {
      options.inputs.push_back({Kind::kCuda, *word});
    } else if (const auto flag = find(name); flag != flags.end()) {
      if (name != *word || flag->value == Flag::Value::kNone) {
        flag->apply(flag->value == Flag::Value::kNone ? "" : word->substr(name.size() + 1));
      } else if (++word != arguments.end()) {
        flag->apply(*word);
      } else {
        throw InputError("{} needs a value", name);
      }
    } else if (const auto joined = find(word->substr(0, 2));
               joined != flags.end() && joined->value == Flag::Value::kMayBeJoined) {
      joined->apply(word->substr(2));
    } else if (word->starts_with("-W") || word->starts_with("-f") || word->starts_with("-m") ||
               word->starts_with("-g") || *word == "-pthread" || *word == "-pg") {
      options.host.push_back(*word);
    } else {
      throw InputError(
          "unknown option {}; `cnuas-cc --help` lists them, and -Xcompiler passes others to clang",
          quote_word(*word));
    }
  }
  if (options.flushes_subnormals) options.device.emplace_back("-fgpu-flush-denormals-to-zero");
  return options;
}

void classify_inputs(Options& options) {
  for (Input& input : options.inputs) {
    if (input.kind != Kind::kForLinker) input.kind = kind_of_file(input.word, options.language);
  }
}

}  // namespace cnuas::gpu::compiler
