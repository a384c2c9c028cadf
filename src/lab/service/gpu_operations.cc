#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text_table.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;

int percent(double share) { return static_cast<int>(std::lround(std::min(share, 1.0) * 100)); }

// A process chooses its own name, and a terminal should not obey it.
std::string printable_name(const gpu::rack::User& user) {
  std::string name;
  for (const char letter : user.name) {
    if (letter == '\0') break;
    name += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return name;
}

json describe(const BladePlan& blade, std::uint32_t index, const gpu::rack::Board* board) {
  json processes = json::array();
  std::uint64_t used = 0;
  double load = 0;
  for (std::size_t line = 0; board != nullptr && line < gpu::rack::kMaxUsers; ++line) {
    const gpu::rack::User& user = (*board)[index][line];
    if (user.pid == 0) continue;
    const double own_load = user.load_at(std::chrono::steady_clock::now());
    used += user.bytes;
    load += own_load;
    processes.push_back({{"pid", user.pid.load()},
                         {"name", printable_name(user)},
                         {"used_bytes", user.bytes.load()},
                         {"launches", user.launches.load()},
                         {"load_percent", percent(own_load)}});
  }
  return {{"blade", blade.name},
          {"gpu", index},
          {"used_bytes", used},
          {"total_bytes", blade.settings.accelerators.memory_mib << 20},
          {"load_percent", percent(load)},
          {"processes", processes}};
}

json list_accelerators(Lab& lab, const json& arguments) {
  const BladePlan* only = arguments.contains("blade")
                              ? &lab.blades().named(arguments["blade"].get<std::string>()).plan()
                              : nullptr;
  json all = json::array();
  for (const BladePlan& blade : lab.plan().blades) {
    if (only != nullptr && only != &blade) continue;
    for (std::uint32_t index = 0; index < blade.settings.accelerators.count; ++index) {
      all.push_back(describe(blade, index, lab.accelerators().board(blade)));
    }
  }
  return {{"accelerators", all}};
}

std::string mebibytes(const json& bytes) {
  return fmt::format("{} MiB", (bytes.get<std::uint64_t>() + (1 << 20) - 1) >> 20);
}

std::string render_accelerators(const json& result) {
  std::vector<TableRow> devices{{"BLADE", "GPU", "USED", "MEMORY", "LOAD", "PROCESSES"}};
  std::vector<TableRow> processes{{"BLADE", "GPU", "PID", "NAME", "USED", "LOAD", "LAUNCHES"}};
  for (const json& device : result["accelerators"]) {
    const std::string blade = cell_text(device["blade"]), index = cell_text(device["gpu"]);
    devices.push_back({blade, index, mebibytes(device["used_bytes"]), mebibytes(device["total_bytes"]),
                       cell_text(device["load_percent"]) + "%", std::to_string(device["processes"].size())});
    for (const json& process : device["processes"]) {
      processes.push_back({blade, index, cell_text(process["pid"]), cell_text(process["name"]),
                           mebibytes(process["used_bytes"]), cell_text(process["load_percent"]) + "%",
                           cell_text(process["launches"])});
    }
  }
  return format_table(devices) + (processes.size() > 1 ? "\n" + format_table(processes) : "");
}

}  // namespace

void add_gpu_operations(std::vector<Operation>& all) {
  all.push_back({"gpu",
                 "List accelerators with their memory, load and processes",
                 {{"blade", "A blade's name, such as a0; by default all", Parameter::Kind::kText,
                   Parameter::Use::kOptional}},
                 false,
                 list_accelerators,
                 render_accelerators});
}

}  // namespace cnuas::lab
