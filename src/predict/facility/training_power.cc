#include "predict/facility/training_power.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "predict/formats/plot.h"

namespace cnuas::predict::facility {
namespace {

using nlohmann::json;

constexpr int kMaxDepth = 8;
constexpr double kMaxMicroseconds = 1e12;

const Dimension kEnergy{"", {{"MWh", 3.6e9}, {"kWh", 3.6e6}, {"Wh", 3600}}};

struct Edge {
  std::int64_t time_ns;
  std::int64_t rank;
  int change;  // in how many of the rank's compute slices are open
};

[[noreturn]] void refuse_trace(const std::string& file, std::string_view why) {
  throw InputError("{}: is not a trace from `cnuas sim run --perfetto FILE`: {}", file, why);
}

}  // namespace

StepActivity read_step_activity(const std::string& text, const std::string& file) {
  StepActivity activity;
  std::vector<Edge> edges;
  const auto take = [&](const json& event) {
    if (event.value("name", "") == "process_name" && event.at("ph") == "M") {
      if (!event.at("args").at("name").get<std::string>().starts_with("rank "))
        refuse_trace(file, "its processes are not ranks");
      ++activity.ranks;
    } else if (event.value("ph", "") == "X") {
      const auto begin = event.at("ts").get<double>();
      const double end = begin + event.at("dur").get<double>();
      if (begin < 0 || end < begin || end > kMaxMicroseconds)
        refuse_trace(file, "a slice's time is out of range");
      activity.end_ns = std::max<std::int64_t>(activity.end_ns, std::llround(end * 1000));
      if (event.at("cat") != "compute") return;
      edges.push_back({std::llround(begin * 1000), event.at("pid").get<std::int64_t>(), 1});
      edges.push_back({std::llround(end * 1000), edges.back().rank, -1});
    }
  };
  try {
    // Each event is dropped once it is read, so a long trace costs no more than its text.
    std::ignore = json::parse(text, [&](int depth, json::parse_event_t kind, json& parsed) {
      if (depth > kMaxDepth) refuse_trace(file, "it is nested too deeply");
      if (depth != 2 || kind != json::parse_event_t::object_end) return true;
      take(parsed);
      return false;
    });
  } catch (const json::exception& error) {
    refuse_trace(file, error.what());
  }
  if (activity.ranks == 0 || activity.end_ns == 0) refuse_trace(file, "it has no rank that does anything");

  std::stable_sort(edges.begin(), edges.end(),
                   [](const Edge& a, const Edge& b) { return a.time_ns < b.time_ns; });
  std::map<std::int64_t, int> open;  // by rank
  int busy = 0;
  activity.levels = {{}};
  for (const Edge& edge : edges) {
    busy -= open[edge.rank] > 0 ? 1 : 0;
    busy += (open[edge.rank] += edge.change) > 0 ? 1 : 0;
    if (activity.levels.back().from_ns != edge.time_ns) activity.levels.push_back({edge.time_ns});
    activity.levels.back().busy_share = busy / static_cast<double>(activity.ranks);
  }
  if (open.size() > activity.ranks) refuse_trace(file, "it has slices of ranks that it does not name");
  if (activity.levels.back().from_ns == activity.end_ns) activity.levels.pop_back();
  return activity;
}

StepPower::StepPower(const StepActivity& activity, const Load& load, double pue, std::size_t intervals)
    : load_(load),
      pue_(pue),
      ranks_(activity.ranks),
      end_ns_(static_cast<double>(activity.end_ns)),
      shares_(intervals) {
  for (std::size_t index = 0; index < activity.levels.size(); ++index) {
    const double share = activity.levels[index].busy_share;
    const auto from = static_cast<double>(activity.levels[index].from_ns);
    const double to = index + 1 < activity.levels.size()
                          ? static_cast<double>(activity.levels[index + 1].from_ns)
                          : end_ns_;
    lowest_ = std::min(lowest_, share);
    highest_ = std::max(highest_, share);
    mean_ += share * (to - from) / end_ns_;
    const double first = from / interval_ns();
    const double last = to / interval_ns();
    for (auto interval = static_cast<std::size_t>(first); interval < intervals; ++interval) {
      const auto start = static_cast<double>(interval);
      if (start >= last) break;
      shares_[interval] += share * (std::min(last, start + 1) - std::max(first, start));
    }
  }
}

std::string StepPower::table() const {
  std::vector<TableRow> rows = {{"", "RANKS COMPUTING", "IT", "FACILITY"}};
  for (const auto& [name, share] : {std::pair{"lowest", lowest_}, {"mean", mean_}, {"highest", highest_}})
    rows.push_back({name, fmt::format("{:.1f}%", 100 * share), kPower.format(it_watts(share)),
                    kPower.format(facility_watts(share))});
  return fmt::format(
      "{}\nOver a step of {} the facility's power swings by {}, and it uses {}.\n\nAssumptions\n"
      "  All {} racks run copies of the job in step, as the trace's {} ranks do.\n"
      "  Together they draw {} while every rank computes and {} while none does, and change at once.\n"
      "  Facility power is IT power times a PUE of {} at every moment.\n",
      format_table(rows), nanosecond_units().format(end_ns_),
      kPower.format(facility_watts(highest_) - facility_watts(lowest_)),
      kEnergy.format(facility_watts(mean_) * end_ns_ / 1e9), load_.racks, ranks_,
      kPower.format(load_.it_watts), kPower.format(load_.idle_it_watts), pue_);
}

std::string StepPower::json() const {
  std::string text =
      fmt::format(R"({{"step_ns": {:.0f}, "ranks": {}, "racks": {}, "pue": {}, "facility_j": {:.3f})",
                  end_ns_, ranks_, load_.racks, pue_, facility_watts(mean_) * end_ns_ / 1e9);
  for (const auto& [name, share] : {std::pair{"lowest", lowest_}, {"mean", mean_}, {"highest", highest_}}) {
    text += fmt::format(R"(, "{}": {{"busy_share": {:.6f}, "it_w": {:.0f}, "facility_w": {:.0f}}})", name,
                        share, it_watts(share), facility_watts(share));
  }
  return text + "}\n";
}

std::string StepPower::csv() const {
  std::string text = "start_ns,busy_share,it_w,facility_w\n";
  double index = 0;
  for (const double share : shares_)
    text += fmt::format("{:.0f},{:.6f},{:.0f},{:.0f}\n", index++ * interval_ns(), share, it_watts(share),
                        facility_watts(share));
  return text;
}

std::string StepPower::plot(const std::string& title) const {
  Plot::Series facility{"facility", true};
  Plot::Series it{"IT", true};
  double index = 0;
  for (const double share : shares_) {
    for (const double time : {index * interval_ns(), (index + 1) * interval_ns()}) {
      facility.points.push_back({time, facility_watts(share)});
      it.points.push_back({time, it_watts(share)});
    }
    ++index;
  }
  return plots_svg({{title,
                     fmt::format("{} racks over one training step, as means over {}", load_.racks,
                                 nanosecond_units().format(interval_ns())),
                     {"time", &nanosecond_units()},
                     {"power", &kPower},
                     {facility, it}}});
}

}  // namespace cnuas::predict::facility
