// The choice of a transport, by a scenario's [transport] table, by settings, or by SimAI.conf's CC_MODE.
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

// The table's keys are settings, so that each has one meaning and one range.
void read_as_setting(const TomlValue& value, const std::string& name, Draft& draft) {
  using Kind = TomlValue::Kind;
  const std::string text = value.kind() == Kind::kText      ? value.text()
                           : value.kind() == Kind::kBoolean ? fmt::format("{}", value.boolean())
                                                            : fmt::format("{}", value.number(-1e18, 1e18));
  apply_setting_of_a_file({name, text, fmt::format("{}: {}", value.place(), value.path())}, draft);
}

bool fits(TransportKind kind, const SimaiConf& conf) {
  if (kind == TransportKind::kHpcc) return conf.names_hpcc();
  return conf.number("CC_MODE") == 0 || (kind != TransportKind::kNscc && conf.number("CC_MODE") == 1);
}

void note_what_has_no_effect(TransportKind kind, Draft& draft) {
  Notes& notes = draft.scenario.notes;
  const std::string_view name = kTransportNames[static_cast<std::size_t>(kind)];
  for (const auto& [setting, place] : draft.transport.parameters) {
    const std::string_view owner = SimaiConf::is_only_for_hpcc(setting)
                                       ? "hpcc"
                                       : std::string_view(setting).substr(0, setting.find('.'));
    if (owner != name)
      notes.push_back(fmt::format("{}: has no effect: it is for the transport {}, and this run has {}", place,
                                  owner, name));
  }
  if (kind != TransportKind::kNscc) return;
  for (const char* const key :
       {"KMIN_MAP", "KMAX_MAP", "PMAX_MAP", "ENABLE_QCN", "HAS_WIN", "VAR_WIN", "ack_class"}) {
    if (draft.names_set.contains(key))
      notes.push_back(
          fmt::format("{} has no effect: NSCC has its own marking, window and class for ACKs", key));
  }
}

}  // namespace

void read_transport_table(const TomlValue& table, Draft& draft) {
  table.allow_keys({"name", "pfc", "hpcc", "nscc"});
  if (const TomlValue* name = table.find("name")) read_as_setting(*name, "transport", draft);
  if (const TomlValue* pfc = table.find("pfc")) read_as_setting(*pfc, "pfc", draft);
  for (const std::string owner : {"hpcc", "nscc"}) {
    std::vector<std::string_view> keys;
    for (const std::string_view name : run_setting_names()) {
      if (name.starts_with(owner + '.')) keys.push_back(name.substr(owner.size() + 1));
    }
    const TomlValue& parameters = table.table_or_empty(owner);
    parameters.allow_keys(keys);
    for (const TomlValue& value : parameters.members())
      read_as_setting(value, owner + '.' + value.key(), draft);
  }
}

void settle_cc_mode(Draft& draft) {
  std::optional<TransportKind>& kind = draft.transport.kind;
  if (kind && !fits(*kind, draft.conf)) {
    if (!draft.names_set.contains("CC_MODE")) {
      const int mode = kind == TransportKind::kHpcc ? 3 : kind == TransportKind::kNscc ? 0 : 1;
      draft.conf.override(fmt::format("CC_MODE {}", mode), "transport");
    } else if (draft.names_set.contains("transport")) {
      draft.conf.refuse("CC_MODE",
                        "names another transport than the setting transport does; give only one of the two");
    } else {
      kind.reset();  // a setting replaces what the file says
    }
  }
  if (!kind) kind = draft.conf.names_hpcc() ? TransportKind::kHpcc : TransportKind::kDcqcn;
}

void apply_transport(Draft& draft) {
  Experiment& experiment = draft.scenario.experiment;
  NetworkSettings& network = experiment.network;
  TransportDraft& wanted = draft.transport;
  const TransportKind kind = wanted.kind.value();
  if (kind == TransportKind::kNscc && wanted.pfc == true)
    throw InputError(
        "NSCC trims packets in place of pausing links; leave out pfc=true, or use another transport");
  network.pfc = wanted.pfc.value_or(network.pfc);
  for (Transport& transport : network.transports) {
    HpccSettings& hpcc = transport.hpcc;
    hpcc.target_load = wanted.target_load.value_or(hpcc.target_load);
    hpcc.additive_increase = wanted.additive_increase.value_or(hpcc.additive_increase);
    hpcc.max_stage = wanted.max_stage.value_or(hpcc.max_stage);
  }
  wanted.nscc.retransmit_timeout = draft.faults.retransmit_timeout;
  draft.faults.full_buffers_drop = wanted.pfc == false;
  use_transport(kind, experiment.topology, network, wanted.nscc);
  note_what_has_no_effect(kind, draft);
}

}  // namespace cnuas::predict
