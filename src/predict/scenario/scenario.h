// A run as the user describes it: a scenario file or SimAI's three files, with any settings on top.
#pragma once

#include "predict/training/lowering.h"
#include "predict/training/simulation.h"

namespace cnuas::predict {

// NAME=VALUE from the command line, the environment or a sweep. A later one wins.
struct Setting {
  std::string name;
  std::string value;
  std::string place;  // for messages: "--set seed"
};

struct Request {
  std::string scenario_file;  // if empty, the settings must name a trace, a topology and a conf
  std::vector<Setting> settings;
};

using Fields = std::vector<std::pair<std::string, std::string>>;

struct TraceWorkload {
  Trace trace;
  LoweringOptions options;
  LoweringCounts counts;
  // What a Days scenario pins, for its manifest; empty for SimAI's command line.
  std::string trace_name;
  std::string trace_sha256;
  Fields pins;
};

struct Scenario {
  std::string title;
  Experiment experiment;
  Nanos duration = kNoTime;
  std::optional<TraceWorkload> workload;  // absent if hand-written
  double planned_packets = 0;
  Notes notes;
  // Every input but the duration, so that a checkpoint can tell whose it is.
  std::string identity;
};

Scenario load_scenario(const Request& request);

// Splits NAME=VALUE, and refuses a name that no run has. In settings.cc.
Setting parse_setting(const std::string& text, const std::string& option);

}  // namespace cnuas::predict
