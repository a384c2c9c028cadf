// Describes the lab's blades, switches and racks to the boards that their BMCs sit on.
#pragma once

#include "lab/power/rack_power.h"
#include "manage/bmc/board/board.h"

namespace cnuas::lab {

// They leave out where and on what the BMC runs.
manage::bmc::BoardSpec board_for(BladePower& power);
manage::bmc::BoardSpec board_for(SwitchPower& top);
manage::bmc::BoardSpec board_for(RackPower& rack);

}  // namespace cnuas::lab
