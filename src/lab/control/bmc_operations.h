// The operations on BMCs, of which a split lab has none. All else is asked of the BMC, over Redfish or IPMI.
#pragma once

#include "base/record.h"

namespace cnuas::lab {

// In the order of manage::bmc::Board::State.
inline constexpr std::array<std::string_view, 3> kBmcStateNames{"starting", "running", "failed"};
inline constexpr std::array<std::string_view, 2> kPowerNames{"on", "off"};

struct PanelLeds {
  bool power = false;
  bool identify = false;
  bool fault = false;
};

struct BmcStatus {
  std::string name;
  std::string kind;
  std::string runs_on;
  OneOf<kBmcStateNames> state;
  std::string redfish;
  int ipmi_port = 0;
  std::optional<std::string> user, password;     // a user's image has accounts of its own
  std::optional<std::string> certificate, dbus;  // of one that runs on the host
  std::string directory;
  OneOf<kPowerNames> power;
  PanelLeds leds;
};

using BmcList = std::vector<BmcStatus>;

}  // namespace cnuas::lab
