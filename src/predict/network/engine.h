// What stands behind a Network, whose header describes the public functions.
#pragma once

#include "predict/network/episodes.h"
#include "predict/network/layout.h"
#include "predict/network/network.h"
#include "predict/network/nvlink.h"
#include "predict/network/router.h"

namespace cnuas::predict {

class Engine {
 public:
  using StuckFlow = Network::StuckFlow;

  Engine(const Topology& topology, const NetworkSettings& settings, const EngineOptions& options);
  void launch(Nanos now, const Message& message);
  Nanos next_activity() const;
  const std::vector<Notice>& advance(Nanos until);
  const Flow& flow(FlowId id) const { return table_.flows[id]; }
  Traffic traffic() const;
  std::uint64_t work_done() const;
  void settle();
  std::vector<PortCounters> port_counters() const;
  History history(Nanos end) const;
  std::optional<StuckFlow> oldest_open_flow() const;
  void archive(Archive& archive);

 private:
  struct Courses {
    Course data;
    Course acks;
    bool crosses_stations = false;
    bool forks = false;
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

  // Flows, in engine_flows.cc.
  FlowId allocate_flow();
  void release(FlowId id);
  void launch_flow(Nanos now, const Message& message, FlowId whole);
  bool on_nvlink(const Message& message) const;
  void find_courses(FlowId id);
  Course course_along(const Router::Path& path);
  void connect(FlowId id);
  Extension& new_extension(FlowId id);
  bool keeps_controllers(FlowId id) const;
  void remember_rates(Nanos before);
  void resume_rate(FlowId id, Nanos now);
  void reset_forwarding();
  void fill_forwarding(NodeId gpu);
  // Visits the ports that its data and its ACKs leave by, or would under ECMP.
  template <typename Visit>
  void for_each_port(const Flow& flow, Visit visit) const {
    for (Course course : {flow.data, flow.acks}) {
      PortId port = layout_.stations[course.station].ports()[course.port].id;
      for (Hop hop = 0; visit(port), (hop = course.route.take_next(table_.long_routes.data())) != kDeliver;)
        port = ports_by_node_[topology_.node_of(far_end(port))][hop];
    }
  }
  std::vector<PortId> ports_of(const Flow& flow) const;
  std::vector<PortId> ports_that_it_may_use(FlowId id) const;
  void count_packets(Traffic& traffic, const Message& message, std::int64_t packets) const;
  std::string describe_fault(PortId port, Nanos before) const;
  std::string where_packets_were_lost(FlowId id, Nanos before) const;
  void fail_links();
  void change_link(const LinkFailure& change);
  void restart_on_new_path(FlowId id);

  // Time, in engine.cc.
  Nanos next_failure() const;
  const std::vector<Notice>& notices_of_whole_messages();
  void run_to(Nanos until);
  void admit(FlowId id, Nanos earliest);
  void join_stations_of(FlowId id, Nanos time);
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
  std::vector<std::vector<PortId>> ports_by_node_;
  FlowTable table_;
  Layout layout_;
  WorkerPool pool_;
  Rounds rounds_;
  Island joined_;                  // the stations that flows have joined to one another
  bool fabric_is_joined_ = false;  // all of it, for packets whose routes are chosen on the way
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> busy_;  // the lone stations that are not idle
  EpisodeLibrary library_;
  bool lone_work_worth_sharing_ = false;
  std::optional<Wiring> wiring_;  // these two only under `nccl`
  std::optional<Nvlink> nvlink_;

  Nanos now_ = 0;
  std::unordered_map<std::uint32_t, NodePair> pairs_;
  std::map<std::vector<Hop>, Route> long_routes_;
  std::map<std::uint32_t, std::uint32_t> forwarding_rows_;  // by the Router's class of GPUs
  std::vector<FlowId> free_flows_;
  Sender blank_sender_;  // copying this is faster than what GCC makes of clearing one
  Fifo<FlowId> launched_;
  std::uint64_t launches_ = 0;
  std::int64_t open_flows_ = 0;
  std::vector<Notice> held_;  // raised, but for a time that is still to come
  std::vector<Notice> given_;
  std::vector<Notice> told_;  // in place of those, if messages are split over queue pairs
  std::size_t given_remembered_ = 0;
  std::map<std::uint64_t, Dcqcn> slowed_connections_;      // as their last flows left them
  std::map<std::uint64_t, Controllers> last_controllers_;  // likewise, under HPCC and NSCC
  std::vector<LinkFailure> failures_;
  std::size_t failures_done_ = 0;
  Traffic traffic_;  // flows that started, and the packets of those that are over
  History history_;
};

}  // namespace cnuas::predict
