#include "predict/training/trace.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/network/topology.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {
namespace {

const std::vector<std::string_view> kPolicies = {"HYBRID_TRANSFORMER_FWD_IN_BCKWD", "HYBRID_TRANSFORMER",
                                                 "MICRO"};
const std::vector<std::string_view> kCollectives = {"ALLREDUCE", "ALLGATHER", "REDUCESCATTER", "ALLTOALL",
                                                    "BROADCAST"};
const std::vector<std::string_view> kHeaderKeys = {
    "model_parallel_NPU_group", "ep",        "pp", "vpp", "ga", "all_gpus", "pp_comm", "checkpoints",
    "checkpoint_initiates",     "interleave"};
constexpr std::size_t kMaxNameBytes = 256;

class TraceParser {
 public:
  TraceParser(std::string_view text, const std::string& file, bool strict, Notes& notes, bool exact)
      : words_(text, file), strict_(strict), exact_(exact), notes_(notes), trace_{.file = file} {}

  Trace parse() {
    read_header();
    const std::int64_t count = words_.integer("the record count", 1, kMaxRecords);
    const int count_line = words_.line();
    while (std::ssize(trace_.records) < count) {
      if (words_.at_end()) {
        throw InputError(
            "{}:{}: declares {} records, but the file holds {}; correct the count or restore the rest",
            trace_.file, count_line, count, trace_.records.size());
      }
      trace_.records.push_back(read_record());
    }
    if (!words_.at_end()) {
      words_.word("");
      pass_over("count", fmt::format("this is past the {} records that line {} declares", count, count_line),
                "it and the rest are not run, as in SimAI", "correct the count");
    }
    return std::move(trace_);
  }

 private:
  std::int64_t through_float(std::int64_t value) const {
    return exact_ ? value : static_cast<std::int64_t>(static_cast<float>(value));
  }

  // Something that SimAI ignores without a word. Each `kind` is noted once.
  void pass_over(const std::string& kind, std::string_view what, std::string_view effect,
                 std::string_view remedy) {
    if (strict_) words_.refuse(fmt::format("{}; {}", what, remedy));
    constexpr std::size_t kMaxKinds = 20;
    if (noted_.size() == kMaxKinds)
      words_.refuse(fmt::format("{}, after {} other oddities; {}", what, kMaxKinds, remedy));
    if (noted_.insert(kind).second) notes_.push_back(fmt::format("{}: {}; {}", words_.place(), what, effect));
  }

  void read_header() {
    const std::string_view policy = words_.word("the header");
    const auto known = std::find(kPolicies.begin(), kPolicies.end(), policy);
    if (known == kPolicies.end())
      words_.refuse(fmt::format("the policy {} cannot be run; {}", quote_word(policy),
                                suggest_spelling(policy, kPolicies)));
    trace_.policy = static_cast<Trace::Policy>(known - kPolicies.begin());

    std::set<std::string_view> seen;
    while (!words_.at_line_end()) {
      std::string_view key = words_.word("");
      if (key.ends_with(':')) key.remove_suffix(1);
      if (std::find(kHeaderKeys.begin(), kHeaderKeys.end(), key) == kHeaderKeys.end()) {
        // "ep:8" would otherwise run with no expert parallelism.
        if (key.find_first_of(":=") != std::string_view::npos)
          words_.refuse(fmt::format("{} is not a header key; write each as 'key: value', with a space",
                                    quote_word(key)));
        const std::string suggestion = suggest_spelling(key, kHeaderKeys);
        // Its value goes with it, and would only be a second complaint.
        const bool has_value = skip_number_on_this_line();
        pass_over(std::string(key), fmt::format("{} is not a header key", quote_word(key)),
                  fmt::format("it{} ignored, as in SimAI; {}", has_value ? " and its value are" : " is",
                              suggestion),
                  suggestion);
      } else if (!seen.insert(key).second) {
        words_.refuse(fmt::format("the header gives {} twice; remove one", key));
      } else {
        read_header_value(key);
      }
    }
    if (trace_.policy == Trace::Policy::kMicro) {
      notes_.push_back(words_.place() +
                       ": SimAI 1.6 cannot run a MICRO trace; its collectives run over all ranks");
    } else if (!seen.contains(kHeaderKeys[0])) {
      words_.refuse("the header has no model_parallel_NPU_group; add the tensor-parallel size");
    } else if (!seen.contains("ep")) {
      notes_.push_back(
          words_.place() +
          ": SimAI 1.6 cannot run a header without ep; what it leaves out of ep, pp and ga is taken as 1");
    }
  }

  bool skip_number_on_this_line() {
    WordReader ahead = words_;
    if (ahead.at_line_end() || !parse_number(ahead.word(""))) return false;
    words_ = ahead;
    return true;
  }

  void read_header_value(std::string_view key) {
    if (words_.at_line_end())
      words_.refuse(fmt::format("the header ends where the value of {} should be", key));
    const auto count = [&](std::int64_t min) {
      return static_cast<std::uint32_t>(words_.integer(key, min, 1'000'000));
    };
    if (key == kHeaderKeys[0]) {
      trace_.tp = count(1);
    } else if (key == "ep") {
      trace_.ep = count(1);
    } else if (key == "pp") {
      trace_.pp = count(1);
    } else if (key == "vpp") {
      trace_.vpp = count(0);
    } else if (key == "interleave") {
      trace_.interleave = count(1);
    } else if (key == "ga") {
      trace_.ga = count(0);
    } else if (key == "all_gpus") {
      trace_.all_gpus = count(0);
    } else if (key == "pp_comm") {
      trace_.pp_bytes = static_cast<std::int64_t>(words_.number(key, 0, kMaxCollectiveBytes));
    } else if (count(0) != 0) {
      words_.refuse(fmt::format("{} must be 0: SimAI leaves the groups of recomputed layers undefined", key));
    }
  }

  Trace::Record read_record() {
    Trace::Record record{.name = std::string(words_.word("a record"))};
    record.line = words_.line();
    if (record.name.size() > kMaxNameBytes)
      words_.refuse(fmt::format("a record's name is longer than the limit of {} bytes", kMaxNameBytes));
    try {
      if (words_.integer("the second field (-1, after a name with no spaces)", INT32_MIN, INT32_MAX) != -1)
        pass_over("second", "a record's second field is not -1", "it is ignored, as in SimAI", "make it -1");
      for (const Phase phase : {kForward, kInputGradient, kWeightGradient})
        record.columns[phase] = read_column(phase);
      record.process_time = words_.integer("the process time", 0, kMaxComputeTime);
    } catch (const InputError& error) {
      if (words_.line() == record.line) throw;
      throw InputError("{} (a record has 12 fields; the one on line {} may have too few or too many)",
                       error.what(), record.line);
    }
    words_.refuse_cut_number(process_times_);
    return record;
  }

  Trace::Column read_column(Phase phase) {
    static const std::array<std::array<std::string_view, 3>, 3> kFields = {{
        {"the forward compute time", "the forward collective", "the forward size"},
        {"the input-gradient compute time", "the input-gradient collective", "the input-gradient size"},
        {"the weight-gradient compute time", "the weight-gradient collective", "the weight-gradient size"},
    }};
    Trace::Column column{.compute = through_float(words_.integer(kFields[phase][0], 0, kMaxComputeTime)),
                         .group = phase == kWeightGradient ? Activity::kDp : Activity::kTp};
    read_collective(words_.word(kFields[phase][1]), column);
    column.bytes = through_float(words_.integer(kFields[phase][2], 0, kMaxCollectiveBytes));
    return column;
  }

  void read_collective(std::string_view word, Trace::Column& column) {
    if (word == "NONE") return;
    const auto known = std::find_if(kCollectives.begin(), kCollectives.end(),
                                    [&](std::string_view name) { return word.starts_with(name); });
    if (known == kCollectives.end()) {
      std::vector<std::string_view> names = kCollectives;
      names.emplace_back("NONE");
      const std::string suggestion = suggest_spelling(word, names);
      const std::string what = fmt::format("{} is not a collective", quote_word(word));
      // A misspelt collective, or a number from a neighbouring field, is never meant as NONE.
      if (suggestion.ends_with('?') || parse_number(word))
        words_.refuse(fmt::format("{}; {}", what, suggestion));
      return pass_over(std::string(word), what, "it counts as NONE, as in SimAI", suggestion);
    }
    column.collective = static_cast<Pattern>(known - kCollectives.begin());
    const std::string_view suffix = word.substr(known->size());
    if (suffix == "_EP" || suffix == "_DP_EP") {
      column.group = suffix == "_EP" ? Activity::kEp : Activity::kDpEp;
    } else if (!suffix.empty()) {
      words_.refuse(
          fmt::format("{} names no group; write {} alone, or with _EP or _DP_EP", quote_word(word), *known));
    }
  }

  WordReader words_;
  bool strict_;
  bool exact_;
  Notes& notes_;
  std::set<std::string> noted_;
  std::vector<std::string_view> process_times_;
  Trace trace_;
};

}  // namespace

std::string_view name_of(Pattern pattern) {
  return pattern == Pattern::kSendRecv ? "SENDRECV" : kCollectives[static_cast<std::size_t>(pattern)];
}

std::string_view name_of(Activity activity) {
  constexpr std::array<std::string_view, kActivities> kNames = {
      "compute", "TP", "EP", "PP", "DP", "DP_EP", "communication", "waiting"};
  return kNames[static_cast<std::size_t>(activity)];
}

std::string_view name_of(Phase phase) {
  return std::array<std::string_view, 3>{"forward", "input-gradient", "weight-gradient"}[phase];
}

std::string Trace::place_of(const Record& record) const { return fmt::format("{}:{}", file, record.line); }

Trace parse_trace(std::string_view text, const std::string& file, bool strict, Notes& notes, bool exact) {
  return TraceParser(text, file, strict, notes, exact).parse();
}

std::string render_trace(const Trace& trace) {
  std::string text = fmt::format(
      "{} model_parallel_NPU_group: {} ep: {} pp: {} vpp: {} ga: {} all_gpus: {} checkpoints: 0 "
      "checkpoint_initiates: 0 pp_comm: {}{}\n{}\n",
      kPolicies[static_cast<std::size_t>(trace.policy)], trace.tp, trace.ep, trace.pp, trace.vpp, trace.ga,
      trace.all_gpus, trace.pp_bytes,
      trace.interleave > 1 ? fmt::format(" interleave: {}", trace.interleave) : "", trace.records.size());
  for (const Trace::Record& record : trace.records) {
    text += record.name + "\t-1";
    for (const Trace::Column& column : record.columns) {
      const bool suffix =
          column.collective && (column.group == Activity::kEp || column.group == Activity::kDpEp);
      text += fmt::format("\t{}\t{}{}{}\t{}", column.compute,
                          column.collective ? name_of(*column.collective) : "NONE", suffix ? "_" : "",
                          suffix ? name_of(column.group) : "", column.bytes);
    }
    text += fmt::format("\t{}\n", record.process_time);
  }
  return text;
}

}  // namespace cnuas::predict
