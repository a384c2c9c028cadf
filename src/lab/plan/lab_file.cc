#include "lab/plan/lab_file.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file_version.h"
#include "base/number_text.h"
#include "base/quantity.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "lab/plan/fat_tree.h"
#include "lab/plan/placement.h"
#include "lab/plan/plan_builder.h"
#include "lab/plan/setting_tables.h"

namespace cnuas::lab {
namespace {

using rdma::NicLimits;

constexpr std::int64_t kReferenceBlades = 8;
constexpr std::int64_t kDefaultRadix = 64;

void read_limits(const TomlValue& table, NicLimits& limits) {
  std::vector<std::string_view> keys;
  keys.reserve(kAdapterLimits.size());
  for (const AdapterLimit& limit : kAdapterLimits) keys.push_back(limit.name);
  table.allow_keys(keys);
  for (const AdapterLimit& limit : kAdapterLimits) {
    limits.*limit.field = static_cast<std::uint32_t>(
        table.integer_or(limit.name, limits.*limit.field, limit.lowest, rdma::kHighestLimits.*limit.field));
  }
}

ibv_mtu read_mtu(const TomlValue& value) {
  const std::int64_t bytes = value.integer(INT64_MIN, INT64_MAX);
  for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096}) {
    if (bytes == 128 << mtu) return mtu;
  }
  value.refuse(
      fmt::format("{} is not an RDMA MTU; give 256, 512, 1024, 2048 or 4096 (Ethernet's 1500 allows 1024, "
                  "and 9000 allows 4096)",
                  bytes));
}

// A relative path starts from the lab file.
std::string read_path(const TomlValue& value) {
  const std::string place = value.place();
  const std::filesystem::path file = place.substr(0, place.rfind(':'));
  const std::filesystem::path path = std::filesystem::absolute(file.parent_path() / value.text());
  if (!std::filesystem::is_regular_file(path))
    value.refuse(fmt::format("there is no file {}", path.native()));
  return path;
}

std::int64_t read_memory_mib(const TomlValue& table, std::int64_t fallback, std::int64_t min,
                             std::int64_t max) {
  const TomlValue* value = table.find("memory_mib");
  if (value == nullptr || value->kind() != TomlValue::Kind::kText)
    return table.integer_or("memory_mib", fallback, min, max);
  const ByteSize size = Accepted<ByteSize>{ByteSize::mib(min), ByteSize::mib(max), "MiB"}.read(*value);
  if (size != ByteSize::mib(size.in_mib()))
    value->refuse(fmt::format("must be a whole number of MiB, such as {}", size.in_mib()));
  return size.in_mib();
}

void read_guest(const TomlValue& table, GuestSettings& guest) {
  const std::vector<std::string_view> providers{"cnuas", "rxe"};
  table.allow_keys({"memory_mib", "cpus", "provider", "kernel", "disk"});
  guest.memory_mib = static_cast<std::uint32_t>(read_memory_mib(table, guest.memory_mib, 192, 1 << 20));
  guest.cpus = static_cast<std::uint32_t>(table.integer_or("cpus", guest.cpus, 1, 64));
  if (const TomlValue* provider = table.find("provider"))
    guest.provider = providers[provider->choice(providers)];
  if (const TomlValue* kernel = table.find("kernel")) guest.kernel = read_path(*kernel);
  if (const TomlValue* disk = table.find("disk")) guest.disk = read_path(*disk);
}

void read_accelerators(const TomlValue& table, AcceleratorSettings& settings) {
  table.allow_keys({"count", "memory_mib", "path"});
  if (const TomlValue* path = table.find("path"))
    settings.path = static_cast<PeerPath>(path->choice(kPeerPathNames));
  settings.count =
      static_cast<std::uint32_t>(table.integer_or("count", settings.count, 0, gpu::rack::kMaxPerBlade));
  settings.memory_mib =
      read_memory_mib(table, static_cast<std::int64_t>(settings.memory_mib), 1, gpu::rack::kMaxMemoryMib);
}

// Refuses keys other than the settings and `own_keys`.
AdapterSettings read_settings(const TomlValue& table, std::vector<std::string_view> own_keys,
                              AdapterSettings inherited) {
  own_keys.insert(own_keys.end(), {"link_layer", "mtu", "limits", "mode", "guest", "accelerators"});
  table.allow_keys(own_keys);
  if (const TomlValue* layer = table.find("link_layer")) {
    inherited.link_layer = static_cast<rdma::LinkLayer>(layer->choice(kLinkLayerNames));
  }
  if (const TomlValue* mtu = table.find("mtu")) inherited.mtu = read_mtu(*mtu);
  read_limits(table.table_or_empty("limits"), inherited.limits);
  if (const TomlValue* mode = table.find("mode"))
    inherited.mode = static_cast<BladeMode>(mode->choice(kModeNames));
  read_guest(table.table_or_empty("guest"), inherited.guest);
  read_accelerators(table.table_or_empty("accelerators"), inherited.accelerators);
  return inherited;
}

std::size_t read_count(const TomlValue& table, std::string_view key, std::int64_t fallback,
                       std::size_t most) {
  return static_cast<std::size_t>(table.integer_or(key, fallback, 1, static_cast<std::int64_t>(most)));
}

PlanBuilder::SwitchSpec read_switch(const TomlValue& table) {
  PlanBuilder::SwitchSpec spec{
      .name = table.at("name").text(),
      .mode = static_cast<rdma::PortMode>(table.choice_or("port_mode", 0, rdma::kPortModeNames))};
  if (const TomlValue* ports = table.find("ports")) spec.ports = ports->integer(1, rdma::kMaxSwitchPorts);
  return spec;
}

PlanBuilder::CableEnd read_cable_end(const TomlValue& value) {
  const std::string& text = value.text();
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return {&value, text};
  const auto port = number_from<std::size_t>(text.substr(colon + 1));
  if (!port) value.refuse(quote_word(text) + R"( has no port number after its colon; write "a" or "a:8")");
  return {&value, text.substr(0, colon), *port};
}

void read_rack(PlanBuilder& builder, const TomlValue& rack, const AdapterSettings& inherited) {
  const AdapterSettings settings =
      read_settings(rack, {"name", "blades", "adapters_per_blade", "ports", "port_mode"}, inherited);
  builder.add_rack(rack,
                   {.top = read_switch(rack),
                    .blades = read_count(rack, "blades", kReferenceBlades, kMaxAdaptersPerRack),
                    .adapters_per_blade = read_count(rack, "adapters_per_blade", 1, kMaxAdaptersPerBlade),
                    .settings = settings});
}

void read_fat_tree(PlanBuilder& builder, const TomlValue& tree, const AdapterSettings& inherited) {
  const AdapterSettings settings = read_settings(tree, {"blades", "adapters_per_blade", "radix"}, inherited);
  add_fat_tree(builder, tree,
               {.blades = static_cast<std::size_t>(tree.at("blades").integer(1, kMaxAdapters)),
                .adapters_per_blade = read_count(tree, "adapters_per_blade", 1, kMaxAdaptersPerBlade),
                .radix = read_count(tree, "radix", kDefaultRadix, rdma::kMaxSwitchPorts),
                .settings = settings});
}

void read_blade(PlanBuilder& builder, const TomlValue& blade, const AdapterSettings& inherited) {
  const AdapterSettings settings = read_settings(blade, {"name", "adapters"}, inherited);
  const TomlValue& adapters = blade.at("adapters");
  if (adapters.list().empty() || adapters.list().size() > kMaxAdaptersPerBlade) {
    adapters.refuse(
        fmt::format(R"(has {} entries; name a switch for each of 1 to {} adapters, as in ["a", "b:3"])",
                    adapters.list().size(), kMaxAdaptersPerBlade));
  }
  std::vector<PlanBuilder::CableEnd> ends;
  for (const TomlValue& end : adapters.list()) ends.push_back(read_cable_end(end));
  builder.add_blade(blade, blade.at("name").text(), settings, ends);
}

void read_link(PlanBuilder& builder, const TomlValue& link) {
  link.allow_keys({"from", "to", "count"});
  PlanBuilder::CableEnd from = read_cable_end(link.at("from"));
  PlanBuilder::CableEnd to = read_cable_end(link.at("to"));
  for (std::size_t left = read_count(link, "count", 1, rdma::kMaxSwitchPorts); left > 0; --left) {
    builder.add_link(from, to);
    if (from.port) ++*from.port;
    if (to.port) ++*to.port;
  }
}

void read_hardware(PlanBuilder& builder, const TomlValue& lab, const AdapterSettings& settings) {
  if (const TomlValue* tree = lab.find("fat_tree")) read_fat_tree(builder, *tree, settings);
  for (const TomlValue& rack : lab.list_or_empty("rack")) read_rack(builder, rack, settings);
  for (const TomlValue& device : lab.list_or_empty("switch")) {
    device.allow_keys({"name", "ports", "port_mode"});
    builder.add_switch(device, read_switch(device));
  }
  for (const TomlValue& blade : lab.list_or_empty("blade")) read_blade(builder, blade, settings);
  for (const TomlValue& link : lab.list_or_empty("link")) read_link(builder, link);
}

bool describes_hardware(const TomlValue& lab) {
  return lab.find("fat_tree") || lab.find("rack") || lab.find("switch") || lab.find("blade") ||
         lab.find("link");
}

void add_reference_hardware(PlanBuilder& builder, const TomlValue& origin, const AdapterSettings& settings) {
  for (const char* name : {"a", "b"}) {
    builder.add_rack(origin, {.top = {.name = name}, .blades = kReferenceBlades, .settings = settings});
  }
  builder.add_link({&origin, "a"}, {&origin, "b"});
}

// Loopback reaches no guest, so a lab that has one puts every blade on the emulated wire.
void make_room_for_guests(const TomlValue& lab, const LabOptions& options, LabPlan& plan) {
  const auto is_guest = [](const BladePlan& blade) { return blade.settings.mode != BladeMode::kHost; };
  if (std::ranges::none_of(plan.blades, is_guest)) return;
  if (plan.network == Network::kLoopback && (options.network || lab.find("network")))
    throw InputError(
        "guests cannot use the network 'loopback'; leave the network out, or choose 'namespace'");
  plan.network = Network::kNamespace;
  for (const BladePlan& blade : plan.blades) {
    if (blade.settings.mode == BladeMode::kGuest || blade.settings.link_layer == rdma::LinkLayer::kEthernet)
      continue;
    throw InputError("blade {} is on InfiniBand in mode '{}'; in a lab with guests, only mode 'guest' can be",
                     blade.name, name_of(blade.settings.mode));
  }
}

void check_network(const TomlValue& lab, const LabPlan& plan) {
  if (plan.network != Network::kNamespace) return;
  for (const BladePlan& blade : plan.blades) {
    if (blade.settings.link_layer == rdma::LinkLayer::kEthernet || blade.settings.mode != BladeMode::kHost)
      continue;
    const std::string problem = fmt::format(
        "blade {} has InfiniBand adapters, and a network of its own needs Ethernet; choose the link layer "
        "'roce' or the network 'loopback'",
        blade.name);
    if (const TomlValue* network = lab.find("network")) network->refuse(problem);
    throw InputError("{}", problem);
  }
}

// Nor does loopback reach another host.
void make_room_for_hosts(const TomlValue& lab, const LabOptions& options, LabPlan& plan) {
  if (plan.network == Network::kLoopback && (options.network || lab.find("network")))
    throw InputError("a split lab cannot use the network 'loopback'; leave the network out");
  plan.network = Network::kNamespace;
  plan.placement = place_on_hosts(plan, options.hosts.value_or(1), options.own_host);
}

}  // namespace

LabPlan parse_plan(std::string_view text, const LabOptions& options) {
  const TomlValue lab = parse_toml(text, options.file.value_or("the reference lab"));
  check_version(lab, {"lab files", kLabFileVersion});
  AdapterSettings settings = read_settings(lab,
                                           {"version", "network", "subnet_manager", "rack", "switch", "blade",
                                            "link", "fat_tree", "manage", "dcb", "fault"},
                                           {});
  settings.link_layer = options.link_layer.value_or(settings.link_layer);
  settings.accelerators.path = options.peer_path.value_or(settings.accelerators.path);
  settings.mode = options.mode.value_or(settings.mode);
  settings.guest.kernel = options.kernel.value_or(settings.guest.kernel);
  settings.guest.disk = options.disk.value_or(settings.guest.disk);

  PlanBuilder builder;
  if (describes_hardware(lab)) {
    read_hardware(builder, lab, settings);
  } else {
    add_reference_hardware(builder, lab, settings);
  }
  LabPlan plan = std::move(builder).finish();
  if (plan.blades.empty()) lab.refuse("the lab has no blades; add a [[rack]], a [[blade]] or a [fat_tree]");
  plan.network = options.network.value_or(static_cast<Network>(lab.choice_or("network", 0, kNetworkNames)));
  plan.subnet_manager = lab.boolean_or("subnet_manager", true) && !options.no_subnet_manager;
  read_dcb(lab.table_or_empty("dcb"), plan);
  read_faults(lab.list_or_empty("fault"), plan);
  plan_peer_fabric(plan);
  if (!options.blades.empty()) keep_only_blades(plan, options.blades);
  for (const auto& [name, mode] : options.blade_modes)
    plan.blades[index_of_blade(plan, name)].settings.mode = mode;
  make_room_for_guests(lab, options, plan);
  plan.manage = plan_management(lab, options.manage, plan);
  options.hosts ? make_room_for_hosts(lab, options, plan) : check_network(lab, plan);
  return plan;
}

LabPlan load_plan(const LabOptions& options) {
  return parse_plan(options.file ? read_text_file(*options.file, kMaxTomlBytes)
                                 : fmt::format("version = {}", kLabFileVersion),
                    options);
}

}  // namespace cnuas::lab
