// What NCCL's collectives depend on besides the links.
#pragma once

#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

enum class GpuGeneration : std::uint8_t { kAmpere, kHopper, kBlackwell };
// In the order in which NCCL breaks a tie.
enum class Algorithm : std::uint8_t { kTree, kRing, kSharp, kNvls, kNvlsTree, kPat };
enum class Protocol : std::uint8_t { kLl, kLl128, kSimple };

inline const std::vector<std::string_view> kAlgorithmNames = {"tree", "ring",      "sharp",
                                                              "nvls", "nvls-tree", "pat"};
inline const std::vector<std::string_view> kProtocolNames = {"ll", "ll128", "simple"};

struct NcclSettings {
  GpuGeneration generation = GpuGeneration::kHopper;
  // As NCCL_ALGO and NCCL_PROTO, for the collectives that have it. Unset, NCCL's tuning chooses.
  std::optional<Algorithm> algorithm;
  std::optional<Protocol> protocol;
  bool pxn = true;

  bool nvls = false;
  double nvls_efficiency = 1;  // the share of NVLink's rate that an all-reduce in the switch reaches
  Duration nvls_latency = 25us;

  bool sharp = false;
  BitRate sharp_rate = kMaxRate;  // what a switch reduces for one adapter
};

}  // namespace cnuas::predict
