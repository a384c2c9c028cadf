#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

// A topology cut into stations.
struct Layout {
  struct Place {
    std::uint32_t station = 0;
    PortIndex port = 0;
  };

  std::vector<Station> stations;
  std::vector<Place> places;                // by PortId
  std::vector<std::uint32_t> designs;       // by station: equal for stations that behave alike
  Nanos lookahead = kMaxLinkDelay.count();  // the shortest delay between two stations
};

Layout lay_out(const Topology& topology, const NetworkSettings& settings, FlowTable& table);

}  // namespace cnuas::predict
