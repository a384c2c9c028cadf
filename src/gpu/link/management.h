// What can be asked of a CnuasLink switch, and how the answers are shown. The management socket,
// cnuaslink-cli and `cnuas link` all come here.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace cnuas::gpu::link {

class Switch;

inline constexpr char kDefaultRunDirectory[] = "/var/run/cnuaslink";
inline constexpr char kManagementSocket[] = "mgmt.sock";
inline std::string port_socket(std::size_t port) { return "port" + std::to_string(port) + ".sock"; }

// Runs {"cmd": NAME, ...}, and gives the reply without its status. Throws InputError.
nlohmann::json run_request(Switch& device, const nlohmann::json& request);
// The same from text to text, whatever the line holds.
std::string answer_line(Switch& device, std::string_view line);
std::string refusal_line(std::string_view reason);
// The counters as one OTLP/JSON export of metrics.
std::string telemetry_text(Switch& device);

// For a terminal. The first two take the reply to port_status.
std::string render_ports(const nlohmann::json& reply);
std::string render_counters(const nlohmann::json& reply);
std::string render_fdb(const nlohmann::json& reply);
std::string render_link_state(const nlohmann::json& reply);

}  // namespace cnuas::gpu::link
