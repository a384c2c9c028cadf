#include "lab/control/command_results.h"

#include "lab/control/lab_operations.h"
#include "lab/control/operation.h"

namespace cnuas::lab {

std::map<std::string, const Shape*> command_results() {
  std::map<std::string, const Shape*> results{{"up", &shape_of<Status>()},
                                              {"down", &shape_of<DownReport>()},
                                              {"lab check", &shape_of<PlanDescription>()},
                                              {"blade start", &shape_of<BladePowerState>()},
                                              {"blade stop", &shape_of<BladePowerState>()},
                                              {"blade reset", &shape_of<BladePowerState>()},
                                              {"capture", &shape_of<CaptureTotals>()},
                                              {"doctor", &shape_of<DoctorReport>()}};
  for (const Operation& operation : operations()) {
    if (operation.result.render) results[operation.name] = operation.result.shape;
  }
  return results;
}

}  // namespace cnuas::lab
