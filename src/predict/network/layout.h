#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

// A topology cut into stations.
struct Layout {
  struct Place {
    std::uint32_t station = 0;
    PortIndex port = 0;
    Hop hop = 0;
  };
  // Stations of one colour have no link to one another, so they can take their turns at the same time.
  struct Seat {
    std::uint32_t colour = 0;
    unsigned share = 0;  // the worker that it keeps to
  };

  std::vector<Station> stations;
  std::vector<Place> places;                // by PortId
  std::vector<std::uint32_t> designs;       // by station: equal for stations that behave alike
  std::vector<Seat> seats;                  // by station
  Nanos lookahead = kMaxLinkDelay.count();  // the shortest delay between two stations

  const PortDetails& port(PortId id) const { return stations[places[id].station].ports()[places[id].port]; }
};

Layout lay_out(const Topology& topology, const NetworkSettings& settings, unsigned shares, FlowTable& table);

}  // namespace cnuas::predict
