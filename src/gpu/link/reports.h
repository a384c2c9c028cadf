// What a CnuasLink switch answers, and how that is shown. The management socket, cnuaslink-cli and
// `cnuas link` all come here.
#pragma once

#include "base/record.h"
#include "gpu/link/counters.h"

namespace cnuas::gpu::link {

inline constexpr char kDefaultRunDirectory[] = "/var/run/cnuaslink";
inline constexpr char kManagementSocket[] = "mgmt.sock";

inline constexpr std::array<std::string_view, 3> kRoleNames{"gpu", "inter-switch", "console"};

struct LinkPort {
  std::size_t port = 0;
  OneOf<kRoleNames> role;
  bool enabled = false;
  bool connected = false;
  std::size_t lanes = 0;
  Inline<Counters<Counter>> counters;
  std::uint64_t drops = 0;
};

struct LinkPorts {
  std::vector<LinkPort> ports;
};

struct LearntGpu {
  std::uint32_t gpu_id = 0;
  std::size_t port = 0;
};

struct LinkFdb {
  std::vector<LearntGpu> fdb;
};

struct LinkPortState {
  std::size_t port = 0;
  bool enabled = false;
};

// One OTLP/JSON export of metrics. The members' names are OTLP's, which writes 64-bit integers as text.
struct OtlpValue {
  Omittable<std::string> intValue, stringValue;
};
struct OtlpAttribute {
  std::string key;
  OtlpValue value;
};
struct OtlpDataPoint {
  std::vector<OtlpAttribute> attributes;
  std::string timeUnixNano, asInt;
};
struct OtlpSum {
  int aggregationTemporality = 2;  // cumulative
  bool isMonotonic = true;
  std::vector<OtlpDataPoint> dataPoints;
};
struct OtlpMetric {
  std::string name, description, unit;
  OtlpSum sum;
};
struct OtlpScope {
  std::string name;
};
struct OtlpScopeMetrics {
  OtlpScope scope;
  std::vector<OtlpMetric> metrics;
};
struct OtlpResource {
  std::vector<OtlpAttribute> attributes;
};
struct OtlpResourceMetrics {
  OtlpResource resource;
  std::vector<OtlpScopeMetrics> scopeMetrics;
};
struct LinkTelemetry {
  std::vector<OtlpResourceMetrics> resourceMetrics;
};

// A reply on the management socket that is no refusal.
template <typename Result>
struct Granted {
  Inline<Result> result;
  std::string status = "ok";
};

// `labels` says what each port is cabled to.
std::string render_labelled_ports(const LinkPorts& result, const std::vector<std::string>& labels);
std::string render_ports(const LinkPorts& result);
std::string render_counters(const LinkPorts& result);
std::string render_fdb(const LinkFdb& result);
std::string render_link_state(const LinkPortState& result);
std::string render_telemetry(const LinkTelemetry& result);

// The replies, each as one line.
std::string grant_line(LinkPorts result);
std::string grant_line(LinkFdb result);
std::string grant_line(LinkPortState result);
std::string grant_line(LinkTelemetry result);
std::string refusal_line(std::string_view reason);

}  // namespace cnuas::gpu::link
