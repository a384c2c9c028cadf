// `cnuas nic`: everything that a blade's adapters know.
#pragma once

#include "lab/control/lab_operations.h"
#include "rdma/nic/counters.h"

namespace cnuas::lab {

inline constexpr std::array<std::string_view, 3> kQpTypeNames{"RC", "UC", "UD"};

struct QueuePairStatus {
  std::uint32_t qp = 0;
  OneOf<kQpTypeNames> type;
  std::string state;
  int process = 0;
  std::uint32_t send_psn = 0;
  std::uint32_t receive_psn = 0;
  std::size_t sends_in_flight = 0;
  // Once it is connected.
  Omittable<std::string> peer;
  Omittable<std::uint32_t> peer_qp;
  Omittable<int> mtu;
  Omittable<std::uint64_t> dcqcn_bits_per_second;  // once a CNP has slowed it
};

struct Resources {
  std::size_t pds = 0, memory_keys = 0, cqs = 0, srqs = 0, qps = 0, address_handles = 0;
};

struct CmListener {
  std::string rdma_cm_listener;  // its address
  std::string port_space;
  std::uint16_t port = 0;
};

struct KnownNeighbour {
  std::string neighbour;
  std::string mac;
  double seconds_ago = 0;
};

struct RecentMishap {
  double seconds_ago = 0;
  std::optional<std::uint32_t> qp;
  std::string mishap;
};

struct AdapterReport {
  Inline<AdapterStatus> status;
  rdma::NicCounters counters;
  Resources resources;
  std::vector<QueuePairStatus> qps;
  std::vector<CmListener> listeners;
  std::vector<KnownNeighbour> neighbours;
  std::vector<RecentMishap> mishaps;
};

struct NicReport {
  std::string blade;
  std::vector<AdapterReport> adapters;
  std::map<std::string, std::string> meanings;  // of the counters
};

}  // namespace cnuas::lab
