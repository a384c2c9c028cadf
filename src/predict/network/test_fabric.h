// A network that a test drives by hand.
#pragma once

#include "predict/network/fabric_design.h"
#include "predict/network/network.h"

namespace cnuas::predict {

// GPUs 0 to gpus - 1 on one switch, each in a server of its own.
inline Topology star(std::uint32_t gpus, BitRate rate = 100 * kGbps) {
  Topology topology{.gpus = gpus, .gpus_per_server = 1, .switches = 1, .gpu_type = "A100"};
  for (NodeId gpu = 0; gpu < gpus; ++gpu) topology.links.push_back({gpu, gpus, rate, 500ns});
  return topology;
}

class TestFabric {
 public:
  TestFabric(Topology topology, NetworkSettings settings, const EngineOptions& options = {})
      : topology_(std::move(topology)),
        settings_(std::move(settings)),
        network_(topology_, settings_, options) {}

  // It starts one send latency after time 0.
  void send(NodeId from, NodeId to, std::int64_t bytes, std::uint16_t transport = 0) {
    network_.launch(0, {.source = from,
                        .destination = to,
                        .bytes = bytes,
                        .transport = transport,
                        .tag = {.lane = flows_++}});
  }

  // Runs until nothing more can happen, and gives each flow's time from start to last ACK, or -1.
  std::vector<Nanos> run() {
    std::vector<Nanos> times(flows_, -1);
    for (Nanos next = 0; (next = network_.next_activity()) != kNoTime;) {
      for (const Notice& notice : network_.advance(next + 10'000)) {
        const Flow& flow = network_.flow(notice.flow);
        if (notice.kind == Notice::Kind::kAcknowledged)
          times[flow.message.tag.lane] = notice.time - flow.start;
      }
    }
    network_.settle();
    return times;
  }

  PortCounters totals() const {
    PortCounters sum;
    for (const PortCounters& port : network_.port_counters()) sum.add(port);
    return sum;
  }
  const Network& network() const { return network_; }

 private:
  Topology topology_;
  NetworkSettings settings_;
  Network network_;
  std::uint32_t flows_ = 0;
};

}  // namespace cnuas::predict
