// A kind of cluster: its GPU, its server, and the rules by which a fabric is sized to a job.
#pragma once

#include "base/toml_reader.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

struct System {
  struct Gpu {
    std::string name;
    double bf16_flops = 0;  // a second, dense, at the peak
    double fp8_flops = 0;   // 0 if the GPU has no such type
    std::int64_t memory_bytes = 0;
    double memory_bandwidth = 0;  // bytes a second
  };
  // What kernels reach on that GPU. The efficiencies are shares of its peaks.
  struct Compute {
    std::uint32_t multiprocessors = 132;
    double bf16_efficiency = 0.75;
    double fp8_efficiency = 0.67;
    double attention_efficiency = 0.56;
    double memory_efficiency = 0.8;
    Duration kernel_time = 5us;
    double overlap_cost = 0.19;           // how much longer a kernel takes beside a collective, as a share
    double straggler_share = 0.001;       // of the GPUs
    double straggler_cost = 0.2;          // how much longer a kernel takes on one of those, as a share
    Duration layer_launch_time = 3550us;  // for the host to start one layer's kernels, forward and backward
  };
  // One NVLink domain, which for an NVL72 is the rack.
  struct Server {
    std::uint32_t gpus = 8;
    bool mesh = false;    // each pair of GPUs has a link, and there is no NVSwitch
    BitRate nvlink_rate;  // of payload, from one GPU over all its links
    Duration nvlink_delay = 25ns;
  };
  // Each GPU has an adapter. What is unset follows from the rest and the job's size.
  struct Fabric {
    BitRate adapter_rate;
    std::optional<std::uint32_t> rails;  // GPU n is on rail n % rails, and a leaf serves one rail
    std::uint32_t radix = 64;
    std::optional<std::uint32_t> leaf_ports;  // those that face adapters
    double oversubscription = 1;              // at the leaves
    std::optional<std::uint32_t> spines;      // above one leaf; replaces the oversubscription
    std::uint32_t parallel_links = 1;         // from a leaf to each of its spines
    std::optional<std::uint32_t> tiers;
    std::uint32_t planes = 1;  // separate fabrics, which share each adapter's rate
    Duration link_delay = 500ns;
    std::uint32_t mtu = 4096;
    std::int64_t buffer_bytes = 64 << 20;
  };

  std::string name;  // as the user gave it
  std::string text;  // of its file
  Gpu gpu;
  Compute compute;
  Server server;
  Fabric fabric;
  NcclSettings nccl;
  Duration launch_time{};  // what the host adds to a collective that is timed by itself
};

struct Cluster {
  Topology topology;
  NetworkSettings network;
};

// The switches and cables of a lab, or of a real cluster.
struct Cabling {
  struct Host {
    std::string name;
    std::vector<std::uint32_t> switches;  // of each adapter
  };

  std::string name;
  std::uint32_t switches = 0;
  std::vector<Host> hosts;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> links;
};

std::vector<std::string_view> built_in_systems();
// A built-in system, or else a file. These all throw InputError.
System load_system(const std::string& name_or_path);
System parse_system(std::string text, const std::string& name);

// Replaces the values that the tables in `changes` have.
void change_system(System& system, const TomlValue& changes);
// The keys of a system file, as "fabric.spines".
std::vector<std::string_view> system_keys();
// Changes one of them from text on a command line, which needs no quotes. `place` is for messages.
void set_system_key(System& system, std::string_view key, const std::string& value, const std::string& place);

// Exactly `gpus` GPUs, so the last server may be partly filled. The network follows the fidelity `nccl`.
Cluster build_cluster(const System& system, std::uint32_t gpus);
// Only the GPUs and their NVLinks.
Topology build_servers(const System& system, std::uint32_t gpus);
// Each host is a server, or a tray of one, with a GPU for each adapter. With `gpus` at 0, all of them are
// there.
Topology build_topology(const System& system, const Cabling& cabling, std::uint32_t gpus,
                        std::vector<std::string>& notes);
// Whether cables that are already laid leave this key of a system nothing to say.
bool is_fixed_by_cabling(std::string_view key);
// The same network for links that come from elsewhere.
NetworkSettings network_of(const System& system, Topology& topology);
// For a topology file, which has only the name of its GPU to go by.
System system_for_gpu_type(std::string_view gpu_type);

}  // namespace cnuas::predict
