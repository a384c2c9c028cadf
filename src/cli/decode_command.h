#pragma once

#include "cli/command.h"

namespace cnuas::cli {

Command decode_command();

}  // namespace cnuas::cli
