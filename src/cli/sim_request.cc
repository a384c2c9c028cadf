#include "cli/sim_request.h"

#include <sched.h>

#include <cstdlib>

namespace cnuas::cli {

std::vector<Option> request_options(const std::vector<Option>& more) {
  using Kind = Option::Kind;
  std::vector<Option> options = {
      {"SCENARIO", "A scenario file (TOML), in place of -w, -n and -c"},
      {"-w,--trace", "An AICB trace", Kind::kValue, false, "TRACE"},
      {"-n,--topology", "A SimAI topology file", Kind::kValue, false, "TOPOLOGY"},
      {"-c,--conf", "A SimAI.conf", Kind::kValue, false, "CONF"},
      {"--fidelity", "simai (the default), or megatron for real pipeline stages and none of SimAI's hangs",
       Kind::kValue, false, "NAME"},
      {"--duration", "Stop at this simulated time: seconds, or such as 20ms", Kind::kValue, false, "TIME"},
      {"--seed", "Of ECN marking and loss", Kind::kValue, false, "N"},
      {"--set", "Change a setting or a SimAI.conf key, as in BUFFER_SIZE=16 or slow_rank=3:1.5", Kind::kList,
       false, "NAME=VALUE"},
      {"--no-shortcuts", "Simulate every packet; the result is the same", Kind::kFlag},
  };
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

predict::Request read_request(const Arguments& arguments) {
  predict::Request request{arguments.text("SCENARIO").value_or("")};
  // A scenario pins these itself, so that it gives the same result in any shell.
  for (const char* name : {"AS_SEND_LAT", "AS_NVLS_ENABLE", "AS_PXN_ENABLE"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    if (request.scenario_file.empty()) {
      request.settings.push_back({name, value, name});
    } else {
      print_notes({fmt::format("a scenario ignores {0} in the environment; use --set {0}=VALUE", name)});
    }
  }
  for (const std::string name : {"trace", "topology", "conf", "fidelity", "duration", "seed"}) {
    if (const auto value = arguments.text("--" + name))
      request.settings.push_back({name, *value, "--" + name});
  }
  for (const std::string& text : arguments.list("--set"))
    request.settings.push_back(predict::parse_setting(text, "--set"));
  return request;
}

void print_notes(const predict::Notes& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace cnuas::cli
