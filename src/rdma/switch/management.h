// Runs the commands of commands.h on a switch.
#pragma once

#include <string>
#include <string_view>

namespace cnuas {
class AnyValue;
class NamedValues;
}  // namespace cnuas

namespace cnuas::rdma {

class Switch;

// `name` is one of switch_commands(). Arguments that it does not take are ignored. Throws InputError.
AnyValue run_switch_command(Switch& device, std::string_view name, const NamedValues& arguments);

// Runs {"command": NAME, PARAMETER: VALUE, ...}, whatever the line holds, and gives {"ok": true, "result":
// ...} or {"ok": false, "error": WORDS}.
std::string answer_switch_line(Switch& device, std::string_view line);

}  // namespace cnuas::rdma
