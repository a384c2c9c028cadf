#include "predict/step/layouts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "predict/network/topology.h"
#include "predict/step/blocks.h"
#include "predict/step/memory.h"
#include "predict/step/placement.h"

namespace cnuas::predict::step {
namespace {

constexpr std::size_t kSuggestions = 3;
constexpr int kMaxMemoryChecks = 4000;  // keeps a hopeless search short

// One number that must be a multiple of another.
struct Rule {
  std::string_view what;
  std::int64_t value;
  std::string_view of;
  std::int64_t divisor;
};

std::optional<Rule> broken_rule(const Transformer& model, const Layout& layout, const Room& room) {
  const std::int64_t ep_in_domain =
      std::max<std::int64_t>(1, gpus_used_per_domain(layout, room.domain_gpus) / layout.tp);
  const bool forwards = layout.dispatch == Dispatch::kDeepEp && layout.ep > ep_in_domain;
  for (const Rule& rule : std::initializer_list<Rule>{
           {"--gpus", layout.gpus, layout.cp > 1 ? "--tp x --cp x --pp" : "--tp x --pp",
            layout.tp * layout.cp * layout.pp},
           {"--gpus", layout.gpus, "--tp x --pp x --ep", layout.tp * layout.pp * layout.ep},
           {"--heads", model.heads, "--tp", layout.tp},
           {"--kv-heads", model.kv_heads, "--tp", layout.tp},
           {"--ffn", model.ffn, "--tp", layout.tp},
           {"--dense-ffn", model.dense_layers > 0 ? model.dense_ffn : 0, "--tp", layout.tp},
           {"--experts", model.experts, "--ep", layout.ep},
           // Each rank takes an early and a late piece, so that the mask gives all the same work.
           {"--sequence", layout.sequence, "2 x --cp", layout.cp > 1 ? 2 * layout.cp : 1},
           {"--sequence", layout.sequence, "--tp x --cp",
            layout.sequence_parallel ? layout.tp * layout.cp : 1},
           {"--global-batch", layout.global_batch, "--micro-batch x the data-parallel size",
            layout.micro_batch * layout.dp()},
           {"with DeepEP, --ep", layout.ep, "its ranks in one server", forwards ? ep_in_domain : 1}}) {
    if (rule.value % rule.divisor != 0) return rule;
  }
  return std::nullopt;
}

// The embedding and the head may each be a chunk by themselves.
std::optional<std::string> pipeline_problem(const Transformer& model, const Layout& layout) {
  const std::int64_t interleave = layout.interleave.value_or(1);
  const std::int64_t chunks = layout.pp * interleave;
  if (interleave > 1 && layout.pp == 1) return "--interleave needs --pp above 1";
  if (chunks > model.layers + 2)
    return fmt::format("{} layers are too few for {} chunks", model.layers, chunks);
  if (interleave > 1 && layout.micro_batches() < layout.pp)
    return fmt::format("--interleave needs a micro-batch for each of the {} stages, and a replica has {}",
                       layout.pp, layout.micro_batches());
  if (model.layers * layout.micro_batches() > kMaxPasses)
    return fmt::format("{} micro-batches through {} layers are past the limit of {} passes",
                       layout.micro_batches(), model.layers, kMaxPasses);
  return std::nullopt;
}

std::vector<std::int64_t> divisors_of(std::int64_t number, std::int64_t most) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 1; divisor <= std::min(number, most); ++divisor) {
    if (number % divisor == 0) divisors.push_back(divisor);
  }
  return divisors;
}

// What the open choices could be, with the least recomputation first. Recomputing whole layers costs a third
// more, so it is done only on request.
std::vector<Layout> choices_for(const Transformer& model, Layout layout) {
  const auto interleaves = layout.interleave
                               ? std::vector{*layout.interleave}
                               : divisors_of((model.layers + layout.pp - 1) / layout.pp, INT64_MAX);
  const auto recomputes = layout.recompute ? std::vector{*layout.recompute}
                                           : std::vector{Recompute::kNone, Recompute::kSelective};
  std::vector<Layout> choices;
  for (const std::int64_t interleave : interleaves) {
    layout.interleave = interleave;
    if (pipeline_problem(model, layout)) continue;
    for (const Recompute recompute : recomputes) choices.emplace_back(layout).recompute = recompute;
  }
  return choices;
}

// The layouts round one that was refused, nearest first.
class Neighbourhood {
 public:
  Neighbourhood(const Transformer& model, const Layout& asked, const Room& room)
      : model_(model), asked_(asked), room_(room), parameters_(parameters_of(model)) {
    std::set<std::int64_t> stages{asked.pp};
    for (const std::int64_t whole : {asked.gpus, model.layers, kMaxStages}) {
      for (const std::int64_t pp : divisors_of(whole, std::min(kMaxStages, model.layers))) stages.insert(pp);
    }
    std::set<std::int64_t> contexts{1};
    for (std::int64_t cp = asked.cp; cp <= std::min<std::int64_t>(asked.sequence / 2048, 256); cp *= 2)
      contexts.insert(cp);
    contexts.insert(asked.cp);
    Layout layout = asked;
    for (const std::int64_t tp : divisors_of(model.heads, std::max(asked.tp, room.domain_gpus))) {
      for (const std::int64_t pp : stages) {
        for (const std::int64_t cp : contexts) {
          for (const std::int64_t ep : divisors_of(std::max<std::int64_t>(1, model.experts), 1024)) {
            std::tie(layout.tp, layout.pp, layout.cp, layout.ep) = std::tuple(tp, pp, cp, ep);
            add_sizes(layout);
          }
        }
      }
    }
    add_batches();
    std::stable_sort(near_.begin(), near_.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
  }

  // A layout that changes all that an earlier one does, and more, tells the user nothing new.
  std::string suggestions() const {
    std::vector<Changes> found;
    std::string text;
    int checks_left = kMaxMemoryChecks;
    for (const auto& [distance, layout] : near_) {
      const Changes changes = changes_to(layout);
      const auto is_within = [&](const Changes& earlier) {
        return std::ranges::all_of(earlier, [&](const auto& change) {
          return std::ranges::count(changes, change.first, &Changes::value_type::first) != 0;
        });
      };
      if (distance > 0 && std::ranges::any_of(found, is_within)) continue;
      if (found.size() == kSuggestions || checks_left-- == 0) break;
      Layout leanest = layout;
      leanest.interleave = layout.interleave.value_or(1);
      leanest.recompute = layout.recompute.value_or(Recompute::kSelective);
      if (peak_memory(model_, leanest).total() > room_.memory_bytes) continue;
      text += "\n ";
      for (const auto& [option, value] : changes)
        text += fmt::format(" {}{}{}", option, value.empty() ? "" : " ", value);
      found.push_back(changes);
    }
    return found.empty() ? "No layout near this one will do."
                         : "The nearest layouts that divide and fit change:" + text;
  }

 private:
  using Changes = std::vector<std::pair<std::string_view, std::string>>;

  // Where only the batch does not divide, the nearest on each side come first.
  void add_batches() {
    const std::int64_t unit = asked_.micro_batch * asked_.dp();
    if (unit == 0 || asked_.global_batch % unit == 0) return;
    Layout layout = asked_;
    for (const std::int64_t count : {asked_.global_batch / unit, asked_.global_batch / unit + 1}) {
      layout.global_batch = count * unit;
      if (count > 0 && !broken_rule(model_, layout, room_) && !pipeline_problem(model_, layout))
        near_.emplace_back(0, layout);
    }
  }

  void add_sizes(Layout layout) {
    if (layout.pp != asked_.pp && !asked_.chunk_layers.empty()) return;
    const std::int64_t unit = layout.tp * layout.pp * std::lcm(layout.cp, layout.ep);
    const std::int64_t below = asked_.gpus / unit * unit;
    layout.gpus = below;
    if (below != asked_.gpus && below > 0) add_savings(layout);
    for (layout.gpus = below == asked_.gpus ? below : below + unit; layout.gpus <= kMaxGpus; layout.gpus *= 2)
      add_savings(layout);
  }

  void add_savings(Layout layout) {
    constexpr double kLeastBytesPerParameter = 18;
    if (parameters_ * kLeastBytesPerParameter > room_.memory_bytes * static_cast<double>(layout.gpus)) return;
    for (const std::int64_t micro_batch : std::set<std::int64_t>{1, asked_.micro_batch}) {
      layout.micro_batch = micro_batch;
      const std::int64_t unit = micro_batch * layout.dp();
      layout.global_batch = (asked_.global_batch + unit - 1) / unit * unit;
      layout.interleave = asked_.interleave;
      if (pipeline_problem(model_, layout) && asked_.interleave && asked_.chunk_layers.empty())
        layout.interleave = 1;
      if (broken_rule(model_, layout, room_) || pipeline_problem(model_, layout)) continue;
      for (const bool fsdp : std::set{true, asked_.fsdp}) {
        for (const auto recompute : std::set<std::optional<Recompute>>{Recompute::kFull, asked_.recompute}) {
          std::tie(layout.fsdp, layout.recompute) = std::tuple(fsdp, recompute);
          add(layout);
        }
      }
    }
  }

  // Other GPUs or another batch are a different job, so they count as far.
  void add(const Layout& layout) {
    const auto apart = [&](std::int64_t Layout::*field) {
      if (layout.*field == asked_.*field) return 0.0;
      return 1 + std::abs(std::log2(static_cast<double>(layout.*field) / static_cast<double>(asked_.*field)));
    };
    const double distance =
        apart(&Layout::tp) + apart(&Layout::pp) + 1.5 * apart(&Layout::cp) + apart(&Layout::ep) +
        apart(&Layout::micro_batch) + 4 * apart(&Layout::gpus) + 3 * apart(&Layout::global_batch) +
        (layout.interleave != asked_.interleave ? 1 : 0) + (layout.fsdp != asked_.fsdp ? 3 : 0) +
        (layout.recompute != asked_.recompute ? 4 : 0);
    near_.emplace_back(distance, layout);
  }

  Changes changes_to(const Layout& layout) const {
    Changes changes;
    for (const auto& [option, field] : {std::pair{"--gpus", &Layout::gpus},
                                        {"--tp", &Layout::tp},
                                        {"--cp", &Layout::cp},
                                        {"--pp", &Layout::pp},
                                        {"--ep", &Layout::ep},
                                        {"--micro-batch", &Layout::micro_batch},
                                        {"--global-batch", &Layout::global_batch}}) {
      if (layout.*field != asked_.*field) changes.emplace_back(option, std::to_string(layout.*field));
    }
    if (layout.interleave != asked_.interleave) changes.emplace_back("--interleave", "1");
    if (layout.fsdp != asked_.fsdp) changes.emplace_back("--fsdp", "");
    if (layout.recompute != asked_.recompute) changes.emplace_back("--recompute", "full");
    return changes;
  }

  const Transformer& model_;
  const Layout& asked_;
  const Room& room_;
  double parameters_;
  std::vector<std::pair<double, Layout>> near_;
};

std::string describe_shortage(const Memory& memory, const Room& room) {
  const auto size = [](double bytes) { return format_bytes(std::llround(std::min(bytes, 1e18))); };
  return fmt::format(
      "the model needs {} of memory on a GPU that has {}: {} of weights, {} of gradients, {} for the "
      "optimizer, {} of activations and {} in reserve",
      size(memory.total()), size(room.memory_bytes), size(memory.weights), size(memory.gradients),
      size(memory.optimizer), size(memory.activations), size(kReserveBytes));
}

}  // namespace

std::vector<Layout> complete_layout(const Transformer& model, const Layout& layout, const Room& room) {
  const auto refusal = [&](const std::string& problem) {
    return InputError("{}. {}", problem, Neighbourhood(model, layout, room).suggestions());
  };
  if (const auto rule = broken_rule(model, layout, room))
    throw refusal(fmt::format("{} ({}) must be a multiple of {} ({})", rule->what, rule->value, rule->of,
                              rule->divisor));
  if (const auto problem = pipeline_problem(model, layout)) throw refusal(*problem);

  std::vector<Layout> fitting;
  std::optional<Memory> least;
  for (const Layout& choice : choices_for(model, layout)) {
    if (!fitting.empty() && fitting.back().interleave == choice.interleave) continue;
    const Memory memory = peak_memory(model, choice);
    if (memory.total() <= room.memory_bytes) fitting.push_back(choice);
    if (!least || memory.total() < least->total()) least = memory;
  }
  if (fitting.empty()) throw refusal(describe_shortage(least.value(), room));
  return fitting;
}

}  // namespace cnuas::predict::step
