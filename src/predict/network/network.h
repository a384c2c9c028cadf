// The packet engine, as the workload sees it: messages go in and notices come out.
#pragma once

#include <memory>

#include "predict/network/flow.h"
#include "predict/network/history.h"
#include "predict/network/port_counters.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

// None of these changes a result.
struct EngineOptions {
  unsigned workers = 1;
  bool shortcuts = true;
  bool keep_history = false;  // of the ports of the fabric and its NICs
};

struct Traffic {
  std::int64_t flows = 0;  // started
  // These three count what was sent for the first time.
  std::int64_t payload_bytes = 0;
  std::int64_t data_packets = 0;
  std::int64_t fabric_data_packets = 0;  // between servers

  bool operator==(const Traffic&) const = default;
  void archive(Archive& archive) { archive(flows, payload_bytes, data_packets, fabric_data_packets); }
};

class Engine;

class Network {
 public:
  struct StuckFlow {
    Message message;
    std::string reason;
    Nanos gave_up_at = 0;  // if its sender did
  };

  // `topology` and `settings` must outlive the network.
  Network(const Topology& topology, const NetworkSettings& settings, const EngineOptions& options);
  ~Network();

  // The flow starts one send latency later, which may not be before the end of the last `advance`.
  // Launches must come in the order of time.
  void launch(Nanos now, const Message& message);
  // No notice comes before this time. It is kNoTime if none will come at all.
  Nanos next_activity() const;
  // Gives the notices before `until`, by time, then by station, then in the order raised. Every flow that
  // starts before `until` must have been launched. A notice's flow can be looked up until the next `advance`.
  const std::vector<Notice>& advance(Nanos until);
  const NetworkSettings& settings() const { return settings_; }
  const Flow& flow(FlowId id) const;
  // Exact after `settle`. Before it, packets that a shortcut is passing over are not yet counted.
  Traffic traffic() const;
  std::uint64_t work_done() const;

  // Undoes the laziness of the shortcuts. What follows needs it.
  void settle();
  std::vector<PortCounters> port_counters() const;  // by PortId
  History history(Nanos end) const;
  std::optional<StuckFlow> oldest_open_flow() const;
  void archive(Archive& archive);

 private:
  const NetworkSettings& settings_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace cnuas::predict
