// cnuas facility: the campus's load, its scene, its live shelves, and its power over a training step.
#include <filesystem>

#include "base/error.h"
#include "base/text_file.h"
#include "cli/facility/facility_bridge.h"
#include "cli/kit/command.h"
#include "cli/kit/file_guard.h"
#include "cli/kit/output_option.h"
#include "cli/kit/quantity_option.h"
#include "predict/facility/scene.h"
#include "predict/facility/training_power.h"

namespace cnuas::cli {
namespace {

using namespace std::chrono_literals;

using namespace predict::facility;

// A sweep holds the segment for most of a second, and the rack's controller needs it too.
constexpr double kUsualSweepSeconds = 2;
constexpr std::int64_t kUsualIntervals = 400;
constexpr std::int64_t kMaxIntervals = 1'000'000;
constexpr std::size_t kMaxPlanBytes = 1 << 28;

Campus campus_of(const Arguments& arguments) {
  return read_campus(read_toml_file(*arguments.text("CAMPUS")));
}

// OpenUSD goes by the ending, and would take text under some others for a damaged binary file.
std::filesystem::path scene_path(const Arguments& arguments) {
  std::filesystem::path path = *arguments.text("--output");
  if (path.extension() != ".usda" && path.extension() != ".usd")
    throw InputError("{}: the scene is written as text, so end its name in .usda", path.native());
  return path;
}

int load(const Arguments& arguments) {
  const Campus campus = campus_of(arguments);
  write_each({to_file_if_asked(arguments, "--csv", [&] { return load_csv(campus); }), to_standard_output([&] {
                return arguments.has("--json") ? load_json(campus) : load_table(campus);
              })});
  return 0;
}

// A plan ends in a digest of itself, which tells it from a drawing of the user's, and from a plan that they
// have edited.
std::string seal_for(std::string_view plan) {
  return fmt::format("<!-- Drawn by cnuas facility build: {:016x} -->\n",
                     std::hash<std::string_view>()(plan));
}

bool is_untouched_plan(const std::string& path) {
  std::error_code unreadable;
  if (std::filesystem::file_size(path, unreadable) > kMaxPlanBytes) return false;
  const std::string text = read_file(path, kMaxPlanBytes);
  const std::string_view plan = std::string_view(text).substr(0, text.rfind("<!--"));
  return text.substr(plan.size()) == seal_for(plan);
}

std::string plan_beside(std::filesystem::path scene) {
  std::string path = scene.replace_extension(".svg");
  std::error_code absent;
  if (std::filesystem::exists(path, absent) && !is_untouched_plan(path)) {
    throw InputError(
        "{0}: is there already, and is not a site plan as this command left it; give --plan {0} to replace "
        "it, "
        "or --plan with another name",
        path);
  }
  return path;
}

int build(const Arguments& arguments) {
  const Campus campus = campus_of(arguments);
  const std::filesystem::path path = scene_path(arguments);
  const std::string plan_path = arguments.has("--plan") ? *arguments.text("--plan") : plan_beside(path);
  refuse_overwriting({}, {{"--output", path}, {"--plan", plan_path}});
  OutputFile usd(path);
  OutputFile plan(plan_path);
  const Scene scene = build_scene(campus);
  write_each({[&] {
                usd.write(usd_text(scene));
                usd.commit();
              },
              [&] {
                const std::string drawing = site_plan(campus, scene);
                plan.write(drawing + seal_for(drawing));
                plan.commit();
              }});
  fmt::print(stderr, "wrote the scene to {} and the site plan to {}\n", path.native(), plan_path);
  return 0;
}

int bridge(const Arguments& arguments) {
  run_bridge(
      campus_of(arguments),
      {scene_path(arguments), seconds_of(arguments, "--interval", 100ms, 24h).value_or(kUsualSweepSeconds),
       seconds_of(arguments, "--duration", 0s, 1'000'000'000s)});
  return 0;
}

int power(const Arguments& arguments) {
  const Campus campus = campus_of(arguments);
  const Load load = load_of(campus);
  if (load.idle_it_watts == load.it_watts) {
    throw InputError(
        "{}: no rack idles below its rating, so the power would never change; give a [rack.NAME] "
        "an idle_power",
        *arguments.text("CAMPUS"));
  }
  const std::int64_t intervals = arguments.integer("--intervals", 1, kMaxIntervals).value_or(kUsualIntervals);
  const std::string trace = *arguments.text("TRACE");
  const StepPower step(read_step_activity(read_text_file(trace, kMaxStepTraceBytes), trace), load, campus.pue,
                       intervals);
  write_each({to_file_if_asked(arguments, "--csv", [&] { return step.csv(); }),
              to_file_if_asked(arguments, "--plot", [&] { return step.plot(campus.name); }),
              to_standard_output([&] { return arguments.has("--json") ? step.json() : step.table(); })});
  return 0;
}

std::vector<Command> commands() {
  using Kind = Option::Kind;
  const Option campus{"CAMPUS", "A campus file (TOML)", Kind::kValue, true};
  const Option json{"--json", "Print one JSON object", Kind::kFlag};
  const Option scene{"-o,--output", "The OpenUSD scene", Kind::kValue, true, "FILE.usda"};
  return {
      {"facility", "Size and draw a data-centre campus, and feed it from a lab"},
      {"facility load",
       "Give power, heat and plant for each hall, each building and the campus",
       {campus, json, {"--csv", "Write the table as CSV too", Kind::kValue, false, "FILE"}},
       load},
      {"facility build",
       "Write an OpenUSD scene and an SVG site plan",
       {campus,
        scene,
        {"--plan", "The site plan; by default beside the scene", Kind::kValue, false, "FILE.svg"}},
       build},
      {"facility bridge",
       "Record the lab's power shelves into the scene, over Modbus RTU",
       {campus,
        scene,
        {"--interval", "From one sweep of the shelves to the next; by default 2", Kind::kValue, false,
         "SECONDS"},
        {"--duration", "Stop after this long, and not only on Ctrl-C", Kind::kValue, false, "SECONDS"}},
       bridge},
      {"facility power",
       "Give the campus's power over a simulated training step",
       {campus,
        {"TRACE", "What `cnuas sim run --perfetto` wrote", Kind::kValue, true},
        json,
        {"--csv", "Write the power over time as CSV", Kind::kValue, false, "FILE"},
        {"--plot", "Draw it as SVG", Kind::kValue, false, "FILE"},
        {"--intervals", "How many intervals --csv and --plot average over (400)", Kind::kValue, false, "N"}},
       power},
  };
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  namespace cli = cnuas::cli;
  return cli::run_part(cli::guarding_files(cli::commands(), {"--output", "--csv", "--plan", "--plot"}), argc,
                       argv);
}
