#pragma once

#include "lab/control/lab_directory.h"

namespace cnuas::cli {

// For a lab that has just come up. Returns when its shelves and BMCs answer, or ends the lab and throws.
void await_management(const lab::LabDirectory& directory, bool temporary);

}  // namespace cnuas::cli
