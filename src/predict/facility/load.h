// The power arithmetic: ratings summed, times PUE, divided among units of plant.
#pragma once

#include "predict/facility/campus.h"

namespace cnuas::predict::facility {

struct PlantCount {
  std::int64_t duty = 0;
  std::int64_t spare = 0;

  std::int64_t total() const { return duty + spare; }
};

struct Load {
  std::int64_t racks = 0;
  double it_watts = 0;  // with every rack at its rating, which is what the plant is sized for
  double idle_it_watts = 0;
  double operating_it_watts = 0;  // at the halls' utilisations
  double facility_watts = 0;
  double heat_watts = 0;
  PlantCount generators, heat_rejection;
};

// Spares are held by buildings, so a hall has none. A campus adds up its buildings, which share nothing.
Load load_of(const Campus& campus, const Hall& hall);
Load load_of(const Campus& campus, const Building& building);
Load load_of(const Campus& campus);

// In load_reports.cc.
std::string load_table(const Campus& campus);
std::string load_json(const Campus& campus);
std::string load_csv(const Campus& campus);

}  // namespace cnuas::predict::facility
