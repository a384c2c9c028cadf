#pragma once

#include <string_view>

namespace cnuas::lab {

// Begins the line that says why the daemon cannot go on.
inline constexpr char kFatalError[] = "stopping for an error: ";

// Writes a line, with the time, to the daemon's standard error, which is the lab's log.
void log_line(std::string_view text);

}  // namespace cnuas::lab
