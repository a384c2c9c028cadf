// Which of a trace's collectives run, on which groups and by which algorithm, and which SimAI could not
// finish.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/training/lowering.h"

namespace cnuas::predict {
namespace {

constexpr std::string_view kRunAnyway = "to run it anyway, use fidelity = \"megatron\" (--fidelity megatron)";

class CollectiveLowering {
 public:
  CollectiveLowering(const Trace& trace, const Topology& topology, const Transport& transport,
                     const Parallelism& parallelism, const LoweringOptions& options, Plan& plan,
                     LoweringCounts& counts, Notes& notes)
      : trace_(trace),
        topology_(topology),
        transport_(transport),
        parallelism_(parallelism),
        options_(options),
        plan_(plan),
        counts_(counts),
        notes_(notes) {}

  // In the order in which they run, because what SimAI can do depends on what came before.
  OperationsByRecord lower() {
    OperationsByRecord operations(trace_.records.size());
    for (std::size_t record = 0; record < operations.size(); ++record)
      operations[record][kForward] = lower(record, kForward);
    for (std::size_t record = operations.size(); record-- > 0;) {
      for (const Phase phase : {kInputGradient, kWeightGradient})
        operations[record][phase] = lower(record, phase);
    }
    if (options_.routing) route_experts(operations);
    if (!nccl()) note_idle_options();
    return operations;
  }

 private:
  struct Groups {
    std::uint32_t index = 0;
    bool even = true;
    bool relayed = false;  // some ring changes both server and rail
    bool have_nvswitches = true;
  };

  bool simai() const { return options_.fidelity == Fidelity::kSimai; }

  bool nccl() const { return options_.fidelity == Fidelity::kNccl; }

  bool gpus_have_nvls() const { return topology_.gpu_type == "H100" || topology_.gpu_type == "H800"; }

  void note_idle_options() {
    const auto note_unless_any = [&](std::string_view option, std::string_view reason, auto uses_it) {
      if (std::none_of(plan_.operations.begin(), plan_.operations.end(), uses_it))
        notes_.push_back(fmt::format("{} is on, but has no effect: {}", option, reason));
    };
    if (options_.nvls) {
      note_unless_any(
          "NVLS",
          gpus_have_nvls()
              ? "it takes only an ALLREDUCE on a TP group of 8 or more ranks that share an NVSwitch"
              : fmt::format("as in SimAI, the GPU type must be exactly H100 or H800, and it is {}",
                            quote_word(topology_.gpu_type)),
          [](const Operation& operation) { return operation.nvls; });
    }
    if (options_.pxn) {
      note_unless_any(
          "PXN", "it takes only an ALLREDUCE or REDUCESCATTER with several ranks in each of several servers",
          [](const Operation& operation) { return operation.pxn; });
    }
    if (options_.broadcast) {
      note_unless_any("broadcast", "the trace has no BROADCAST that can run",
                      [](const Operation& operation) { return operation.pattern == Pattern::kBroadcast; });
    }
  }

  std::string subject() const {
    return fmt::format("{}: the {} {} of record {}", trace_.place_of(*record_), name_of(phase_),
                       name_of(*record_->columns[phase_].collective), quote_word(record_->name));
  }

  // Under the other fidelity, the caller goes on to do the sensible thing.
  void refuse_if_simai(std::string_view problem) const {
    if (simai()) throw InputError("{} {}; {}", subject(), problem, kRunAnyway);
  }

  // Each reason is noted once.
  std::uint32_t leave_out(const std::string& reason) {
    ++counts_.elided;
    if (noted_.insert(reason).second)
      notes_.push_back(fmt::format("{} {}, nor any other like it: {}", subject(),
                                   nccl() ? "moves no data" : "is not run", reason));
    return Step::kNone;
  }

  const Groups& groups_of(Activity kind) {
    const auto [entry, added] =
        groups_.try_emplace(kind, Groups{static_cast<std::uint32_t>(plan_.groupings.size())});
    Groups& groups = entry->second;
    if (!added) return groups;
    const std::vector<Group>& all =
        plan_.groupings.emplace_back(form_groups(parallelism_, kind, topology_)).groups();
    for (const Group& group : all) {
      groups.even &= is_evenly_spread(group, topology_);
      groups.relayed |= group.rings.size() > 1 && spans_servers(group, topology_);
      groups.have_nvswitches &= group.nvswitch.has_value();
    }
    return groups;
  }

  std::uint32_t lower(std::size_t record, Phase phase) {
    record_ = &trace_.records[record];
    phase_ = phase;
    const Trace::Column& column = record_->columns[phase];
    if (simai() && std::max(column.compute, record_->process_time) > INT32_MAX) {
      throw InputError("{}: record {} has a time above {} ns, which overflows in SimAI; {}",
                       trace_.place_of(*record_), quote_word(record_->name), INT32_MAX, kRunAnyway);
    }
    if (!column.collective) return Step::kNone;
    if (phase == kWeightGradient && column.bytes == 0) {
      ++counts_.elided;
      return Step::kNone;
    }
    if (const auto reason = reason_to_leave_out(column)) return leave_out(*reason);

    const std::uint32_t nodes_in_simai_loop = topology_.gpus + topology_.nvswitches;
    Operation operation{
        .name = fmt::format("{} {}", record_->name, name_of(phase)),
        .place = trace_.place_of(*record_),
        .pattern = *column.collective,
        .grouping = groups_of(column.group).index,
        .bytes = nccl() ? column.bytes : effective_bytes(trace_, *record_, phase),
        .launch_period = phase == kWeightGradient ? nodes_in_simai_loop / trace_.tp : trace_.tp};
    if (!nccl()) choose_algorithm(operation, column.group);
    if (!nccl() && !has_messages(operation)) return leave_out("its messages would be empty");
    counts_.forward_sizes_raised += operation.bytes != column.bytes ? 1 : 0;
    ++counts_.collectives;
    plan_.operations.push_back(std::move(operation));
    return static_cast<std::uint32_t>(plan_.operations.size() - 1);
  }

  std::optional<std::string> reason_to_leave_out(const Trace::Column& column) const {
    if (column.collective == Pattern::kBroadcast && !options_.broadcast)
      return "SimAI counts BROADCAST as NONE; set broadcast to true to run it";
    if (simai() && phase_ != kWeightGradient && trace_.tp == 1)
      return "with TP 1, SimAI skips every forward and input-gradient collective";
    if (simai() && phase_ == kWeightGradient && (topology_.gpus + topology_.nvswitches) / trace_.tp == 1)
      return "with one tensor-parallel group, SimAI skips every weight-gradient collective";
    if (trace_.tp == 1 && column.group != Activity::kDp)
      refuse_if_simai("is on an expert group, and SimAI builds none when TP is 1");
    if (column.bytes == 0) {
      refuse_if_simai("has 0 bytes, so SimAI never completes it");
      return "it has 0 bytes";
    }
    if (parallelism_.group_size(column.group) == 1) {
      refuse_if_simai(fmt::format("is on {} groups of one rank, which crash SimAI", name_of(column.group)));
      return fmt::format("each {} group has one rank", name_of(column.group));
    }
    return std::nullopt;
  }

  void choose_algorithm(Operation& operation, Activity kind) {
    const Groups& groups = groups_of(kind);
    operation.nvls = options_.nvls && gpus_have_nvls() && operation.pattern == Pattern::kAllReduce &&
                     kind == Activity::kTp && trace_.tp >= 8;
    if (operation.nvls && !groups.have_nvswitches) {
      refuse_if_simai(
          "would use NVLS on a group with no NVSwitch in common, where SimAI hangs unless NVLS is off");
      operation.nvls = false;
    }
    if (operation.nvls && nvswitch_stalled_)
      refuse_if_simai(
          "would use NVLS after another blocking collective, where SimAI hangs unless NVLS is off");
    if (operation.nvls && operation.bytes / kNvlsChunks > INT32_MAX)
      refuse_if_simai("has NVLS chunks of 2 GiB or more, which overflow in SimAI unless NVLS is off");
    nvswitch_stalled_ |= !operation.nvls && phase_ != kWeightGradient;
    if (!operation.is_ring()) return;

    if (!groups.even)
      refuse_if_simai(
          "is on groups that are spread unevenly over servers, for which SimAI builds no valid ring");
    operation.pxn = options_.pxn && groups.relayed && operation.pattern != Pattern::kAllGather;
    if (operation.pxn && operation.pattern == Pattern::kReduceScatter)
      refuse_if_simai("would use PXN, with which SimAI hangs in a reduce-scatter unless PXN is off");
  }

  bool has_messages(const Operation& operation) {
    if (operation.pattern == Pattern::kBroadcast) return true;
    const std::vector<Group>& groups = plan_.groups_of(operation);
    const Group& widest = *std::max_element(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
      return a.rings.size() < b.rings.size();
    });
    const std::int64_t bytes = volume_of(operation, widest).bytes;
    if (bytes == 0) {
      refuse_if_simai(fmt::format(
          "has {} bytes for {} ranks, so its messages round down to nothing and SimAI never completes it",
          operation.bytes, widest.size()));
    } else if (transport_.packets_until_simai_sees_sent(bytes) == 0) {
      refuse_if_simai(fmt::format(
          "has messages of {} bytes whose last packet carries {}, and SimAI never sees a packet of "
          "at most 8 or at least 8948 as sent (its hang window)",
          bytes, transport_.last_payload(bytes)));
      ++counts_.in_hang_window;
    }
    return bytes != 0;
  }

  // Forward all-to-alls pair up as a dispatch and a combine, and going backward each is transposed.
  void route_experts(const OperationsByRecord& operations) {
    std::uint64_t seen = 0;
    const Operation* last = nullptr;
    for (const auto& columns : operations) {
      const auto all_to_all = [&](Phase phase) {
        Operation* operation = columns[phase] == Step::kNone ? nullptr : &plan_.operations[columns[phase]];
        const bool routed = operation != nullptr && operation->pattern == Pattern::kAllToAll &&
                            groups_.contains(Activity::kEp) &&
                            operation->grouping == groups_.at(Activity::kEp).index;
        return routed ? operation : nullptr;
      };
      Operation* forward = all_to_all(kForward);
      Operation* backward = all_to_all(kInputGradient);
      if (const Operation* gradient = all_to_all(kWeightGradient))
        throw InputError(
            "{}: imbalanced routing has no meaning for a weight-gradient all-to-all; use uniform routing",
            gradient->place);
      if (backward != nullptr && forward == nullptr)
        throw InputError(
            "{}: this input-gradient all-to-all has no forward one to mirror; use uniform routing",
            backward->place);
      if (forward == nullptr) continue;
      route(*forward, seen / 2, seen % 2 == 1);
      if (backward != nullptr) route(*backward, seen / 2, seen % 2 == 0);
      ++seen;
      last = forward;
    }
    if (last == nullptr)
      throw InputError("{}: has no ALLTOALL_EP to route; use uniform routing", trace_.file);
    if (seen % 2 != 0)
      throw InputError("{}: this all-to-all is a dispatch with no combine after it; use uniform routing",
                       last->place);
  }

  void route(Operation& operation, std::uint64_t matrix, bool transpose) const {
    ExpertRouting& routing = operation.routing.emplace(options_.routing.value());
    if (routing.experts % trace_.ep != 0)
      throw InputError("{}: {} experts cannot be dealt to {} ranks; make experts a multiple of ep",
                       operation.place, routing.experts, trace_.ep);
    const std::int64_t copies = routing.tokens * routing.topk;
    if (operation.bytes % copies != 0) {
      throw InputError(
          "{}: {} bytes do not divide into tokens_per_rank * topk = {} copies; correct those two",
          operation.place, operation.bytes, copies);
    }
    routing.bytes_per_copy = operation.bytes / copies;
    routing.matrix = matrix;
    routing.transpose = transpose;
  }

  const Trace& trace_;
  const Topology& topology_;
  const Transport& transport_;
  const Parallelism& parallelism_;
  const LoweringOptions& options_;
  Plan& plan_;
  LoweringCounts& counts_;
  Notes& notes_;
  const Trace::Record* record_ = nullptr;
  Phase phase_ = kForward;
  std::map<Activity, Groups> groups_;
  std::set<std::string> noted_;
  // SimAI's NVSwitch runs the trace too, and stops at a collective it has no part in.
  bool nvswitch_stalled_ = false;
};

}  // namespace

std::int64_t effective_bytes(const Trace& trace, const Trace::Record& record, Phase phase) {
  constexpr std::int64_t kSmallestForward = 4096;
  const std::int64_t bytes = record.columns[phase].bytes;
  const bool raised = phase == kForward && trace.policy == Trace::Policy::kForwardInBackward && bytes > 0;
  return raised ? std::max(bytes, kSmallestForward) : bytes;
}

OperationsByRecord add_collectives(const Trace& trace, const Topology& topology, const Transport& transport,
                                   const Parallelism& parallelism, const LoweringOptions& options, Plan& plan,
                                   LoweringCounts& counts, Notes& notes) {
  return CollectiveLowering(trace, topology, transport, parallelism, options, plan, counts, notes).lower();
}

}  // namespace cnuas::predict
