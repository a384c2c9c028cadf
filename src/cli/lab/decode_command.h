#pragma once

#include "cli/kit/command.h"

namespace cnuas::cli {

Command decode_command();

}  // namespace cnuas::cli
