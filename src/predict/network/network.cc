#include "predict/network/network.h"

#include "predict/network/engine.h"

namespace cnuas::predict {

Network::Network(const Topology& topology, const NetworkSettings& settings, const EngineOptions& options)
    : settings_(settings), engine_(std::make_unique<Engine>(topology, settings, options)) {}
Network::~Network() = default;

void Network::launch(Nanos now, const Message& message) { engine_->launch(now, message); }
Nanos Network::next_activity() const { return engine_->next_activity(); }
const std::vector<Notice>& Network::advance(Nanos until) { return engine_->advance(until); }
const Flow& Network::flow(FlowId id) const { return engine_->flow(id); }
Traffic Network::traffic() const { return engine_->traffic(); }
std::uint64_t Network::work_done() const { return engine_->work_done(); }
void Network::settle() { engine_->settle(); }
std::vector<PortCounters> Network::port_counters() const { return engine_->port_counters(); }
History Network::history(Nanos end) const { return engine_->history(end); }
std::optional<Network::StuckFlow> Network::oldest_open_flow() const { return engine_->oldest_open_flow(); }
void Network::archive(Archive& archive) { engine_->archive(archive); }

}  // namespace cnuas::predict
