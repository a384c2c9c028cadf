#include "predict/import/connection_matrix.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/import/plan_builder.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {

class ConnectionMatrixReader {
 public:
  ConnectionMatrixReader(std::string_view text, ConnectionMatrix& matrix, Notes& notes)
      : words_(text, matrix.file_), matrix_(matrix), notes_(notes) {}

  void read() {
    while (!words_.at_end()) read_line();
    if (matrix_.flows_.empty())
      throw InputError("{}: has no connection, so there is nothing to run", matrix_.file_);
    if (std::ssize(matrix_.flows_) != declared_flows_)
      throw InputError(
          "{}: declares {} connections and has {}; it may be cut short, or else correct the count",
          matrix_.file_, declared_flows_, matrix_.flows_.size());
    for (const auto& [id, trigger] : triggers_) add_gates(id, trigger);
    refuse_cycles();
  }

 private:
  enum class Type { kUndefined, kOneShot, kMultiShot, kBarrier };
  struct Trigger : ConnectionMatrix::Gate {
    std::string place;
    Type type = Type::kUndefined;
    std::int64_t count = 0;
  };

  void note_once(std::string_view note) {
    if (std::ranges::none_of(notes_, [&](const std::string& earlier) { return earlier.ends_with(note); }))
      notes_.push_back(fmt::format("{}: {}", words_.place(), note));
  }

  [[noreturn]] void refuse_word(std::string_view word, const std::vector<std::string_view>& known) const {
    words_.refuse(fmt::format("{} is not known; {}", quote_word(word), suggest_spelling(word, known)));
  }

  void read_line() {
    const std::string_view word = words_.word("");
    if (word.starts_with('#')) {
      while (!words_.at_line_end()) words_.word("");
    } else if (word == "Nodes" && matrix_.flows_.empty()) {
      matrix_.nodes_ = static_cast<std::uint32_t>(words_.integer("the count of nodes", 2, kMaxGpus));
    } else if (word == "Connections") {
      declared_flows_ = words_.integer("the count of connections", 1, kMaxFlowsAtOnce);
    } else if (word == "Triggers" || word == "Failures") {
      words_.integer("the count", 0, INT32_MAX);
    } else if (word == "trigger") {
      read_trigger();
    } else if (word == "failure") {
      words_.refuse(
          "a failure names a switch of htsim's own fat tree; remove it, and use --set link_down=NODE:NODE:0");
    } else if (word.find("->") != std::string_view::npos) {
      read_flow(word);
    } else {
      refuse_word(word, {"Connections", "Triggers", "trigger", "SOURCE->DESTINATION"});
    }
  }

  NodeId read_host(std::string_view text) const {
    if (matrix_.nodes_ == 0) words_.refuse("a line such as 'Nodes 16' must come before the first connection");
    const std::int64_t host = parse_whole_number(text).value_or(-1);
    if (host < 0 || host >= matrix_.nodes_)
      words_.refuse(fmt::format("a node must be from 0 to {}, not {}", matrix_.nodes_ - 1, quote_word(text)));
    return static_cast<NodeId>(host);
  }

  Trigger& read_trigger_id() {
    Trigger& trigger = triggers_[words_.integer("a trigger's id", 1, INT64_MAX)];
    if (trigger.place.empty()) trigger.place = words_.place();
    return trigger;
  }

  void read_flow(std::string_view ends) {
    const auto number = static_cast<std::uint32_t>(matrix_.flows_.size());
    const std::size_t arrow = ends.find("->");
    ConnectionMatrix::Flow flow{words_.line(), read_host(ends.substr(0, arrow)),
                                read_host(ends.substr(arrow + 2))};
    if (flow.source == flow.destination)
      words_.refuse("this connection goes from a node to itself; remove it");
    int starts = 0;
    while (!words_.at_line_end()) {
      const std::string_view word = words_.word("");
      starts += word == "start" || word == "trigger" ? 1 : 0;
      if (word == "size") {
        flow.bytes = words_.integer("a size", 0, kMaxCollectiveBytes);
      } else if (word == "start") {
        flow.start = std::llround(words_.number("a start, in picoseconds,", 0, 1e15) / 1000);
      } else if (word == "trigger") {
        read_trigger_id().flows.push_back(number);
      } else if (word == "send_done_trigger" || word == "recv_done_trigger") {
        read_trigger_id().causes.push_back({number, word == "recv_done_trigger"});
      } else if (word == "id" || word == "prio") {
        words_.integer(word, 0, INT64_MAX);
        if (word == "prio") note_once("prio has no effect: all traffic is in one class");
      } else {
        refuse_word(word,
                    {"id", "start", "size", "trigger", "send_done_trigger", "recv_done_trigger", "prio"});
      }
    }
    if (starts != 1) words_.refuse("a connection needs either a start or a trigger");
    if (flow.bytes == 0)
      words_.refuse("a connection with no size, or size 0, never ends in htsim; give it a size in bytes");
    matrix_.flows_.push_back(flow);
  }

  void read_trigger() {
    Trigger* trigger = nullptr;
    Type type = Type::kUndefined;
    std::int64_t count = 0;
    while (!words_.at_line_end()) {
      const std::string_view word = words_.word("");
      if (word == "id") {
        trigger = &read_trigger_id();
      } else if (word == "count") {
        count = words_.integer("a barrier's count", 1, kMaxFlowsAtOnce);
      } else if (word == "oneshot" || word == "multishot" || word == "barrier") {
        type = word == "oneshot" ? Type::kOneShot : word == "barrier" ? Type::kBarrier : Type::kMultiShot;
      } else {
        refuse_word(word, {"id", "oneshot", "multishot", "barrier", "count"});
      }
    }
    if (trigger == nullptr || type == Type::kUndefined)
      words_.refuse("a trigger needs an id, and oneshot, multishot or barrier");
    if (trigger->type != Type::kUndefined) words_.refuse("this trigger is defined twice; remove one");
    if (type == Type::kMultiShot)
      note_once(
          "a multishot trigger's nth connection waits for the nth that fires it in the file, whichever ends "
          "first");
    trigger->type = type;
    trigger->count = type == Type::kOneShot ? 1 : count;
  }

  void add_gates(std::int64_t id, const Trigger& trigger) {
    if (trigger.type == Type::kUndefined)
      throw InputError("{}: trigger {} is not defined; add a line such as 'trigger id {} oneshot'",
                       trigger.place, id, id);
    if (trigger.flows.empty()) return;
    const bool in_turn = trigger.type == Type::kMultiShot;
    const std::int64_t needed = in_turn ? std::ssize(trigger.flows) : trigger.count;
    if (needed == 0 || (in_turn ? std::ssize(trigger.causes) < needed : std::ssize(trigger.causes) != needed))
      throw InputError("{}: trigger {} must be fired {} times, and {} connections fire it; make them agree",
                       trigger.place, id, needed, trigger.causes.size());
    if (!in_turn) return matrix_.gates_.push_back(trigger);
    for (std::size_t turn = 0; turn < trigger.flows.size(); ++turn)
      matrix_.gates_.push_back({{trigger.causes[turn]}, {trigger.flows[turn]}});
  }

  void refuse_cycles() const {
    const std::size_t flows = matrix_.flows_.size();
    std::vector<std::vector<std::uint32_t>> waits_for(flows);
    for (const ConnectionMatrix::Gate& gate : matrix_.gates_) {
      for (const std::uint32_t flow : gate.flows)
        waits_for[flow] = {static_cast<std::uint32_t>(waits_for.size())};
      waits_for.emplace_back();
      for (const ConnectionMatrix::Cause& cause : gate.causes) waits_for.back().push_back(cause.flow);
    }
    dependency_order(waits_for, [&](std::uint32_t one, std::uint32_t other) {
      throw InputError(
          "{}:{}: this connection's trigger waits for the connection itself, so it could never start",
          matrix_.file_, matrix_.flows_[std::min(one, other)].line);
    });
  }

  WordReader words_;
  ConnectionMatrix& matrix_;
  Notes& notes_;
  std::int64_t declared_flows_ = 0;
  std::map<std::int64_t, Trigger> triggers_;
};

ConnectionMatrix::ConnectionMatrix(std::string_view text, const std::string& file, Notes& notes)
    : file_(file) {
  ConnectionMatrixReader(text, *this, notes).read();
}

Plan ConnectionMatrix::plan(std::uint32_t gpus) const {
  if (nodes_ > gpus)
    throw InputError("{}: has {} nodes and the topology {} GPUs; use a larger one", file_, nodes_, gpus);
  PlanBuilder builder(gpus);
  // Gives the sender's step and the receiver's.
  const auto send = [&](const Flow& flow, std::string_view kind, std::uint32_t after) {
    const Step step =
        builder.add_operation({.name = fmt::format("{} {}->{}", kind, flow.source, flow.destination),
                               .place = fmt::format("{}:{}", file_, flow.line),
                               .pattern = Pattern::kSendRecv,
                               .bytes = flow.bytes},
                              {flow.source, flow.destination});
    return std::array{builder.program(flow.source).add(step, after),
                      builder.program(flow.destination).add(step)};
  };
  std::vector<std::array<std::uint32_t, 2>> steps;
  steps.reserve(flows_.size());
  for (const Flow& flow : flows_)
    steps.push_back(
        send(flow, "flow",
             flow.start > 0 ? builder.program(flow.source).add({.duration = flow.start}) : Step::kNone));

  // A trigger is at the host of its first flow. htsim's reach other hosts at once, and ours by a message of
  // one byte.
  for (const Gate& gate : gates_) {
    const Flow& first = flows_[gate.flows.front()];
    const auto order = [&](NodeId from, std::uint32_t earlier, NodeId to, std::uint32_t later) {
      builder.program(to).order(from == to ? earlier : send({first.line, from, to, 1}, "trigger", earlier)[1],
                                later);
    };
    const std::uint32_t fired = builder.program(first.source).add({});
    for (const Cause& cause : gate.causes) {
      const Flow& flow = flows_[cause.flow];
      order(cause.at_receiver ? flow.destination : flow.source, steps[cause.flow][cause.at_receiver],
            first.source, fired);
    }
    for (const std::uint32_t flow : gate.flows)
      order(first.source, fired, flows_[flow].source, steps[flow][0]);
  }
  return builder.take();
}

}  // namespace cnuas::predict
