// cnuas timing: virtual time from a profile, and its calibration.
#include <filesystem>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text_file.h"
#include "base/text_table.h"
#include "cli/kit/command.h"
#include "cli/kit/file_guard.h"
#include "cli/kit/output_option.h"
#include "predict/formats/csv_reader.h"
#include "predict/formats/escape.h"
#include "predict/formats/names.h"
#include "predict/timing/calibration.h"
#include "predict/timing/icount.h"
#include "predict/timing/pipeline_file.h"
#include "predict/timing/recording.h"
#include "predict/timing/trace_reports.h"

namespace cnuas::cli {
namespace {

using namespace predict;
using namespace predict::timing;

constexpr std::int64_t kUsualTableEvents = 20;
constexpr std::int64_t kMaxTableEvents = 1'000'000;

int show_profile(const Arguments& arguments) {
  const Profile profile = load_profile(arguments.text("--profile"));
  if (const auto output = arguments.text("--output"); output && std::filesystem::is_regular_file(*output))
    throw InputError("{}: is there already, and may hold calibrations; remove it or choose another file",
                     *output);
  if (const auto output = arguments.text("--output")) {
    write_file(*output, profile.text);
  } else {
    fmt::print("{}", arguments.has("--json") ? profile_json(profile) : profile_table(profile));
  }
  return 0;
}

int report_run(const Arguments& arguments, const Workload& workload, std::int64_t usual_events,
               std::string_view more_members = "") {
  const bool json = arguments.has("--json");
  const std::int64_t events =
      arguments.integer("--events", 0, json ? kMaxEvents : kMaxTableEvents).value_or(usual_events);
  const Summary summary = schedule(workload);
  std::optional<OutputFile> perfetto;
  if (const auto path = arguments.text("--perfetto")) perfetto.emplace(*path);
  const auto save = [&] {
    if (!perfetto) return;
    write_perfetto(workload, [&](std::string_view text) { perfetto->write(text); });
    perfetto->commit();
  };
  const auto print = [&] {
    if (!json) return fmt::print("{}", trace_table(workload, summary, events));
    write_trace_json(workload, summary, events, more_members,
                     [](std::string_view text) { fmt::print("{}", text); });
  };
  write_each({save, print});
  return 0;
}

int run(const Arguments& arguments) {
  const Profile profile = load_profile(arguments.text("--profile"));
  return report_run(arguments, read_pipelines(read_toml_file(*arguments.text("PIPELINES")), profile),
                    arguments.has("--json") ? kMaxEvents : kUsualTableEvents);
}

int estimate(const Arguments& arguments) {
  std::vector<Log> logs;
  for (const std::string& path : arguments.list("LOG")) logs.push_back({path, read_file(path, kMaxLogBytes)});
  const Recording recording = read_recording(logs, load_profile(arguments.text("--profile")));
  for (const std::string& note : recording.notes) fmt::print(stderr, "note: {}\n", note);
  report_run(arguments, recording.workload, 0,
             fmt::format(R"("requests": {}, "bytes": {}, "recorded_seconds": {:.6f}, )", recording.requests,
                         recording.bytes, recording.recorded_seconds));
  if (arguments.has("--json")) return 0;
  fmt::print("That is for {} work requests of {} bytes in all, which took {} as they were traced.\n",
             recording.requests, recording.bytes, time_units().format(recording.recorded_seconds * 1e12));
  return 0;
}

std::vector<Sample> read_samples(const Arguments& arguments, const Profile& profile) {
  const auto name = arguments.text("--component");
  std::vector<Observation> all;
  for (const std::string& path : arguments.list("FILE")) {
    ObservationFile file{path, profile, name ? &profile.component(*name, "--component") : nullptr};
    for (Observation& observation : file.parse(read_text_file(path, kMaxObservationBytes)))
      all.push_back(std::move(observation));
    for (const std::string& note : file.notes) fmt::print(stderr, "note: {}\n", note);
  }
  return by_component(all);
}

void report_errors(const Arguments& arguments, const std::vector<Sample>& samples) {
  write_each(
      {to_file_if_asked(arguments, "--plot", [&] { return errors_plot(samples); }), to_standard_output([&] {
         return arguments.has("--json") ? errors_json(samples) : errors_table(samples);
       })});
}

int fit_profile(const Arguments& arguments) {
  const std::string target = *arguments.text("--target");
  if (trimmed(target).empty() || target.size() > kMaxNameBytes)
    throw InputError("--target must name what was measured, in 1 to {} bytes", kMaxNameBytes);
  const std::string output = arguments.text("--output").value_or(arguments.text("--profile").value_or(""));
  if (output.empty()) throw InputError("give -o FILE for a new profile, or --profile FILE to add to yours");
  if (!arguments.has("--profile") && std::filesystem::is_regular_file(output)) {
    throw InputError("{0}: is there already; give --profile {0} to add to it, or choose another file",
                     output);
  }

  const Profile profile = load_profile(arguments.text("--profile"));
  std::vector<Sample> samples = read_samples(arguments, profile);
  std::map<std::string, Calibration> calibrations;
  for (const Sample& sample : samples)
    calibrations[sample.front().component->name] = fit(sample, target, arguments.has("--relative"));
  const Profile fitted = parse_profile(with_calibrations(profile, calibrations), output);
  OutputFile file(output);
  file.write(fitted.text);
  for (Sample& sample : samples) {
    const Component& component = fitted.component(sample.front().component->name, output);
    for (Observation& observation : sample) observation.component = &component;
  }
  write_each({[&] { file.commit(); }, [&] { report_errors(arguments, samples); }});
  return 0;
}

int validate(const Arguments& arguments) {
  const Profile profile = load_profile(arguments.text("--profile"));
  const std::vector<Sample> samples = read_samples(arguments, profile);
  for (const Sample& sample : samples) {
    if (!was_fitted_to(sample)) continue;
    fmt::print(stderr,
               "note: {} was fitted to these very observations, or many of them; measure again for a "
               "held-out error\n",
               printable(sample.front().component->name));
  }
  report_errors(arguments, samples);
  return 0;
}

int icount(const Arguments& arguments) {
  const Profile profile = load_profile(arguments.text("--profile"));
  const Component& processor =
      profile.component(arguments.text("--component").value_or("guest_cpu"), "--component");
  const Icount clock(processor, arguments.integer("--shift", 0, Icount::kMaxShift));
  std::string words, json_words, json_counts;
  for (const std::string& word : clock.qemu_arguments()) {
    words += (words.empty() ? "" : " ") + word;
    json_words += (json_words.empty() ? "" : ", ") + json_string(word);
  }
  std::vector<TableRow> rows = {{"INSTRUCTIONS", "GUEST CLOCK", "MODELLED TIME"}};
  for (const std::string& text : arguments.list("INSTRUCTIONS")) {
    const double number = parse_local_number(text, '.').value_or(-1);
    if (number < 0 || number > kMaxCount || std::trunc(number) != number)
      throw InputError("'{}' is no count of instructions; give a whole number such as 2500000 or 1e9", text);
    const auto count = static_cast<std::int64_t>(number);
    rows.push_back({std::to_string(count), format_time(clock.guest_clock(count)),
                    format_time(clock.modelled_time(count))});
    json_counts += fmt::format(R"({}{{"instructions": {}, "guest_clock_ps": {}, "modelled_ps": {}}})",
                               json_counts.empty() ? "" : ", ", count, clock.guest_clock(count).count(),
                               clock.modelled_time(count).count());
  }

  const double factor = clock.time_of_one_instruction() / static_cast<double>(clock.guest_clock(1).count());
  if (arguments.has("--json")) {
    fmt::print(R"({{"qemu_arguments": [{}], "shift": {}, "modelled_per_guest_second": {}, "counts": [{}]}})"
               "\n",
               json_words, clock.shift(), factor, json_counts);
    return 0;
  }
  fmt::print(
      "QEMU's options: {}\nAn instruction takes {} on the guest's clock and {} on {}, so multiply a busy "
      "guest's times by {:.6g}.\n{}",
      words, format_time(clock.guest_clock(1)), time_units().format(clock.time_of_one_instruction()),
      printable(processor.name), factor, rows.size() > 1 ? "\n" + format_table(rows) : "");
  return 0;
}

std::vector<Command> commands() {
  using Kind = Option::Kind;
  const Option profile{"-p,--profile", "A profile, in place of the shipped one", Kind::kValue, false, "FILE"};
  const Option json{"--json", "Print one JSON object", Kind::kFlag};
  const Option events{"--events", "List the first N events; by default 20 in a table and all in JSON",
                      Kind::kValue, false, "N"};
  const Option perfetto{"--perfetto", "Write a trace that Perfetto opens", Kind::kValue, false, "FILE"};
  const Option observations{"FILE", "CSV, or what perftest printed", Kind::kList, true};
  const Option component{"--component", "What was measured, where the files do not say", Kind::kValue, false,
                         "NAME"};
  const Option plot{"--plot", "Draw measurements and predictions as SVG", Kind::kValue, false, "FILE"};
  return {
      {"timing", "Estimate times from a profile, and calibrate it; needs no lab"},
      {"timing profile",
       "Show a profile's values and where each comes from",
       {profile, json, {"-o,--output", "Write a copy to edit instead", Kind::kValue, false, "FILE"}},
       show_profile},
      {"timing run",
       "Schedule pipelines in virtual time",
       {{"PIPELINES", "A TOML file", Kind::kValue, true}, profile, json, events, perfetto},
       run},
      {"timing estimate",
       "Estimate the time of work requests that `cnuas exec --trace` recorded",
       {{"LOG", "The standard error of each traced program", Kind::kList, true},
        profile,
        json,
        {"--events", "List the first N events", Kind::kValue, false, "N"},
        perfetto},
       estimate},
      {"timing fit",
       "Fit a scale and an offset to measurements, and save them in a profile",
       {observations,
        {"--target", "The name of what was measured", Kind::kValue, true, "NAME"},
        profile,
        {"-o,--output", "Where to save the profile; by default, over --profile", Kind::kValue, false, "FILE"},
        component,
        {"--relative", "Minimise relative errors, which suits sizes that span decades", Kind::kFlag},
        plot,
        json},
       fit_profile},
      {"timing validate",
       "Give a profile's error on held-out measurements",
       {observations, profile, component, plot, json},
       validate},
      {"timing icount",
       "Give QEMU's options for a deterministic clock, and turn instruction counts into time",
       {{"INSTRUCTIONS", "Counts to turn into time", Kind::kList},
        profile,
        {"--component", "The processor; by default guest_cpu", Kind::kValue, false, "NAME"},
        {"--shift", "The guest's clock moves 2^N ns for each instruction", Kind::kValue, false, "N"},
        json},
       icount},
  };
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  namespace cli = cnuas::cli;
  return cli::run_part(cli::guarding_files(cli::commands(), {"--output", "--perfetto", "--plot"}), argc,
                       argv);
}
