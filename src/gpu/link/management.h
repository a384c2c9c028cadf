// What can be asked of a CnuasLink switch. reports.h has the answers' types.
#pragma once

#include "gpu/link/reports.h"

namespace cnuas::gpu::link {

class Switch;

inline std::string port_socket(std::size_t port) { return "port" + std::to_string(port) + ".sock"; }

LinkPorts port_status(Switch& device);
LinkFdb learnt_gpus(const Switch& device);
// Takes "port" and "enabled". Throws InputError.
LinkPortState set_link_state(Switch& device, const NamedValues& request);
LinkTelemetry telemetry(Switch& device);

// Runs {"cmd": NAME, ...}, whatever the line holds.
std::string answer_line(Switch& device, std::string_view line);

}  // namespace cnuas::gpu::link
