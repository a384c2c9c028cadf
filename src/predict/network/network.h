// The packet engine, as the workload sees it: messages go in and notices come out.
#pragma once

#include <memory>

#include "predict/network/episodes.h"
#include "predict/network/history.h"
#include "predict/network/layout.h"
#include "predict/network/nvlink.h"
#include "predict/network/router.h"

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

class Network {
 public:
  struct StuckFlow {
    Message message;
    std::string reason;
    Nanos gave_up_at = 0;  // if its sender did
  };

  // `topology` and `settings` must outlive the network.
  Network(const Topology& topology, const NetworkSettings& settings, const EngineOptions& options);

  // The flow starts one send latency later, which may not be before the end of the last `advance`.
  // Launches must come in the order of time.
  void launch(Nanos now, const Message& message);
  // No notice comes before this time. It is kNoTime if none will come at all.
  Nanos next_activity() const;
  // Gives the notices before `until`, by time, then by station, then in the order raised. Every flow that
  // starts before `until` must have been launched. A notice's flow can be looked up until the next `advance`.
  const std::vector<Notice>& advance(Nanos until);
  const NetworkSettings& settings() const { return settings_; }
  const Flow& flow(FlowId id) const { return table_.flows[id]; }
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
  struct Courses {
    Course data;
    Course acks;
    bool crosses_stations = false;
    std::int64_t bdp = 0;
  };
  static constexpr std::uint16_t kFirstSourcePort = 10'000;
  struct NodePair {
    std::uint16_t next_source_port = kFirstSourcePort;
    std::optional<Courses> only_courses;  // known if the path never forks
  };
  struct Slot {
    LoneStation lone;
    bool joined = false;  // it is in `joined_`, and `lone` does not drive it
    bool listed = false;  // in `busy_`
    bool sampled = false;
  };

  // Flows, in network_flows.cc.
  FlowId allocate_flow();
  void release(FlowId id);
  bool on_nvlink(const Message& message) const;
  void find_courses(FlowId id);
  Course course_along(const Router::Path& path);
  void connect(FlowId id);
  void remember_rates(Nanos before);
  void resume_rate(FlowId id, Nanos now);
  std::vector<const Port*> ports_of(const Flow& flow) const;
  void count_packets(Traffic& traffic, const Message& message, std::int64_t packets) const;
  std::string describe_fault(const Port& port, Nanos before) const;
  std::string where_packets_were_lost(const Flow& flow, Nanos before) const;
  void fail_links();
  void change_link(const LinkFailure& change);
  void restart_on_new_path(FlowId id);

  // Time, in network.cc.
  Nanos next_failure() const;
  void run_to(Nanos until);
  void admit(FlowId id, Nanos earliest);
  void join(std::uint32_t station, Nanos time);
  void list_as_busy(std::uint32_t station);
  void run_lone_stations(Nanos until);
  void collect(std::vector<Notice>& notices, Station& station);
  void resume_stations();
  void sample();
  std::vector<History::Stretch> recent_stretch() const;

  const Topology& topology_;
  const NetworkSettings& settings_;
  Router router_;
  FlowTable table_;
  Layout layout_;
  WorkerPool pool_;
  Rounds rounds_;
  Island joined_;  // the stations that flows have joined to one another
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> busy_;  // the lone stations that are not idle
  EpisodeLibrary library_;
  bool lone_work_worth_sharing_ = false;
  std::optional<Wiring> wiring_;  // these two only under `nccl`
  std::optional<Nvlink> nvlink_;

  Nanos now_ = 0;
  std::unordered_map<std::uint32_t, NodePair> pairs_;
  std::map<std::vector<PortIndex>, Route> long_routes_;
  std::vector<FlowId> free_flows_;
  Fifo<FlowId> launched_;
  std::uint64_t launches_ = 0;
  std::int64_t open_flows_ = 0;
  std::vector<Notice> held_;  // raised, but for a time that is still to come
  std::vector<Notice> given_;
  std::size_t given_remembered_ = 0;
  std::map<std::uint64_t, Dcqcn> slowed_connections_;  // as their last flows left them
  std::vector<LinkFailure> failures_;
  std::size_t failures_done_ = 0;
  Traffic traffic_;  // flows that started, and the packets of those that are over
  History history_;
};

}  // namespace cnuas::predict
