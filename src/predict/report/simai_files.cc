#include "predict/report/simai_files.h"

#include <cmath>

#include "predict/formats/escape.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {
namespace {

constexpr std::array kColumnOrder = {kForward, kWeightGradient, kInputGradient};

// By Phase, in microseconds.
struct RecordTimes {
  std::array<double, 3> compute{};
  std::array<double, 3> exposed{};
  std::array<double, 3> total{};
};

struct RankTimes {
  std::vector<RecordTimes> records;
  double pipeline = 0;
};

double in_microseconds(Nanos time) { return static_cast<double>(time) / 1000; }

RankTimes times_of_rank_0(const Trace& trace, const Plan& plan, const Result& result) {
  const std::vector<Step>& steps = plan.program(0).steps;
  const std::vector<StepTimes>& times = result.steps.at(0);
  const Nanos loop_end = times.back().end;
  RankTimes rank{std::vector<RecordTimes>(trace.records.size())};
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (step.activity == Activity::kPp) {
      rank.pipeline += in_microseconds(times[index].end - times[index].begin);
    } else if (step.activity == Activity::kCompute) {
      rank.records[step.label].compute[step.phase] = in_microseconds(times[index].end - times[index].begin);
    } else if (step.operation != Step::kNone) {
      const Nanos processed = times[step.successors.front()].end;
      RecordTimes& record = rank.records[step.label];
      record.total[step.phase] = in_microseconds(processed - times[index].ready);
      // SimAI counts the wait for weight gradients only for the first record.
      if (!step.in_background) record.exposed[step.phase] = record.total[step.phase];
      if (step.in_background && step.label == 0)
        record.exposed[step.phase] = in_microseconds(std::max<Nanos>(0, processed - loop_end));
    }
  }
  return rank;
}

// As C++'s to_string prints 0/0 on x86, whatever this machine makes of it.
std::string six_decimals(double value) { return std::isnan(value) ? "-nan" : fmt::format("{:.6f}", value); }

// algbw and busbw, in SimAI's 32-bit floats and with its group sizes, which come from the header.
std::string bandwidths(const Trace& trace, const Trace::Record& record, Phase phase, double time,
                       std::size_t gpus) {
  const Trace::Column& column = record.columns[phase];
  const std::size_t dp = (trace.all_gpus != 0 ? trace.all_gpus : gpus) / trace.tp / trace.pp;
  const auto ranks =
      static_cast<float>(phase == kWeightGradient ? dp / (column.group == Activity::kDpEp ? trace.ep : 1)
                         : column.group == Activity::kEp ? trace.ep
                                                         : trace.tp);
  const auto algbw =
      static_cast<float>(static_cast<double>(effective_bytes(trace, record, phase)) / time * 1e6 * 0x1p-30);
  float busbw = 0;
  if (column.collective && column.collective != Pattern::kBroadcast)
    busbw = algbw * (column.collective == Pattern::kAllReduce ? 2.0F : 1.0F) * (ranks - 1) / ranks;
  return six_decimals(algbw) + "," + six_decimals(busbw);
}

std::string time_columns(const RecordTimes& times) {
  std::string text;
  for (const auto& by_phase : {times.compute, times.exposed}) {
    for (const Phase phase : kColumnOrder) text += "," + six_decimals(by_phase[phase]);
  }
  return text;
}

}  // namespace

std::string end_to_end_csv(const TraceWorkload& workload, const Plan& plan, const Result& result) {
  const Trace& trace = workload.trace;
  const RankTimes rank = times_of_rank_0(trace, plan, result);
  const double finish = in_microseconds(result.finish_by_rank[0]);
  std::map<Activity, double> exposed;
  RecordTimes sum;
  double compute = 0;
  double bubble = 0;
  std::string rows;
  for (std::size_t index = 0; index < rank.records.size(); ++index) {
    const Trace::Record& record = trace.records[index];
    const RecordTimes& times = rank.records[index];
    const double blocked = times.exposed[kForward] + times.exposed[kInputGradient];
    const double computed = times.compute[0] + times.compute[1] + times.compute[2];
    exposed[record.columns[kForward].group == Activity::kEp ? Activity::kEp : Activity::kTp] += blocked;
    exposed[record.columns[kWeightGradient].group == Activity::kDpEp ? Activity::kDpEp : Activity::kDp] +=
        times.exposed[kWeightGradient];
    compute += computed;
    if (record.name != "embedding_layer") bubble += blocked + computed;

    rows += csv_cell(record.name) + ",test1" + time_columns(times);
    for (const Phase phase : kColumnOrder) {
      rows += fmt::format(",{:.6f},{}", times.total[phase],
                          bandwidths(trace, record, phase, times.total[phase], result.finish_by_rank.size()));
      for (const auto part : {&RecordTimes::compute, &RecordTimes::exposed, &RecordTimes::total})
        (sum.*part)[phase] += (times.*part)[phase];
    }
    rows += fmt::format(",{:.6f}\n", finish);
  }
  // SimAI estimates the bubble. Where the stages really run, it is part of the exposed PP time.
  bubble *= plan.programs.size() > 1
                ? 0
                : (trace.pp - 1) / std::max(1.0, static_cast<double>(trace.ga) * trace.vpp);

  std::string text =
      "File name, Expose DP comm, Expose DP_EP comm, Expose TP comm, Expose_EP_comm, Expose_PP_comm, bubble "
      "time, "
      "total comp, total exposed comm, Total time\ntest1, ";
  for (const double part : {exposed[Activity::kDp], exposed[Activity::kDpEp], exposed[Activity::kTp],
                            exposed[Activity::kEp], rank.pipeline, bubble, compute, finish - compute})
    text += fmt::format("{:.0f} ({:.2f}%), ", part, part / finish * 100);
  text += fmt::format(
      "{:.0f}\nlayer_name,test1,fwd compute,wg compute,ig compute,fwd exposed comm,wg exposed comm,ig "
      "exposed comm,"
      "fwd total comm,algbw,busbw,wg total comm,algbw,busbw,ig total comm,algbw,busbw,workload finished at\n",
      finish);
  text += rows + "SUM,test1" + time_columns(sum);
  for (const Phase phase : kColumnOrder) text += fmt::format(",{:.6f},NONE,NONE", sum.total[phase]);
  return text + fmt::format("\ntotal exposed comm,{:.6f},total comp,{:.6f},total time,{:.6f}\n",
                            finish - compute, compute, finish);
}

std::string FctFormatter::line(const Flow& flow, Nanos acknowledged) {
  const Message& message = flow.message;
  const Transport& transport = experiment_.network.transports[message.transport];
  const auto [known, added] = distances_.try_emplace(std::uint64_t{message.transport} << 32 |
                                                     message.source << 16 | message.destination);
  Router::Distance& distance = known->second;
  if (added) {
    distance = router_.measure(router_.path({message.source, message.destination}), transport.payload_bytes);
    // SimAI knows round trips only between GPUs.
    if (!experiment_.topology.is_gpu(std::max(message.source, message.destination))) distance.round_trip = 0;
  }
  const std::int64_t wire_bytes = message.bytes + transport.packets_in(message.bytes) * kHeaderBytes;
  return fmt::format(
      "{:08x} {:08x} {} {} {} {} {} {}\n", address_of(message.source), address_of(message.destination),
      flow.source_port, kDataPort, message.bytes, flow.start, acknowledged - flow.start,
      distance.round_trip + scale(wire_bytes, 8 * kSecond, distance.bottleneck.bits_per_second()));
}

std::optional<Nanos> acknowledged_at(std::string_view fct_line) {
  std::vector<std::string_view> fields;
  for (WordReader words(fct_line, ""); !words.at_end();) fields.push_back(words.word(""));
  if (fields.size() != 8) return std::nullopt;
  const auto time = [](std::string_view field) { return parse_whole_number(field).value_or(-1); };
  const auto [least, most] = std::minmax({time(fields[5]), time(fields[6])});
  return least >= 0 && most <= kMaxDuration ? std::optional(least + most) : std::nullopt;
}

}  // namespace cnuas::predict
