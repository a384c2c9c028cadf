// The system with its processors and event log, and the manager.
#include <fmt/core.h>

#include "manage/bmc/redfish/findings.h"

namespace cnuas::manage::redfish {
namespace {

using dbus::Bus;
using dbus::last_part;

const std::string kEventLog = kSystem + "/LogServices/EventLog";

const std::map<std::string, std::string> kHostTransitions{{"On", "On"},
                                                          {"ForceOn", "On"},
                                                          {"GracefulShutdown", "Off"},
                                                          {"GracefulRestart", "GracefulWarmReboot"},
                                                          {"ForceRestart", "ForceWarmReboot"},
                                                          {"PowerCycle", "Reboot"}};
const std::map<std::string, std::string> kBootSources{{"None", "Default"},       {"Pxe", "Network"},
                                                      {"Hdd", "Disk"},           {"Cd", "ExternalMedia"},
                                                      {"Usb", "RemovableMedia"}, {"BiosSetup", "Default"}};
const Names kBootTargets{"None", "Pxe", "Hdd", "Cd", "Usb", "BiosSetup"};

void reset_system(Bus& bus, const std::string& type) {
  if (type == "ForceOff") {
    return bus.set(dbus::kChassisState, "RequestedPowerTransition",
                   dbus::kChassisState.interface + ".Transition.Off");
  }
  bus.set(dbus::kHost, "RequestedHostTransition",
          dbus::kHost.interface + ".Transition." + kHostTransitions.at(type));
}

json describe_boot(Bus& bus) {
  const Properties boot = bus.properties({dbus::kBootSource.service, dbus::kBootSource.path, ""});
  std::string target = last_part(text_of(boot, "BootMode")) == "Setup" ? "BiosSetup" : "None";
  for (const auto& [name, source] : kBootSources) {
    if (source != "Default" && source == last_part(text_of(boot, "BootSource"))) target = name;
  }
  const bool once = value_or(bus.properties(dbus::kBootOnce), "Enabled", false);
  return {{"BootSourceOverrideTarget", target},
          {"BootSourceOverrideTarget@Redfish.AllowableValues", kBootTargets},
          {"BootSourceOverrideEnabled", !value_or(boot, "Enabled", false) ? "Disabled"
                                        : once                            ? "Once"
                                                                          : "Continuous"},
          {"BootSourceOverrideMode", last_part(text_of(boot, "BootType")) == "EFI" ? "UEFI" : "Legacy"}};
}

json describe_system(Service& service) {
  Bus& bus = service.bus;
  const Properties host = bus.properties({dbus::kHost.service, dbus::kHost.path, ""});
  const std::string stage = last_part(text_of(host, "BootProgress"));
  const Objects cpus = find_items(bus, dbus::kCpuItem);
  std::uint64_t cores = 0, kibibytes = 0;
  for (const auto& [id, cpu] : cpus) cores += value_or<std::uint32_t>(cpu, "CoreCount", 0);
  for (const auto& [id, dimm] : find_items(bus, dbus::kDimmItem)) {
    kibibytes += value_or<std::uint64_t>(dimm, "MemorySizeInKB", 0);
  }

  json system = describe_item(find_object(bus, dbus::kInventoryRoot + "/system"));
  system.update(describe_locator(bus));
  system.update({{"Name", service.settings.at("name")},
                 {"HostName", service.settings.at("name")},
                 {"UUID", service.settings.at("uuid")},
                 {"SystemType", "Physical"},
                 {"PowerState", power_state(text_of(host, "CurrentHostState"))},
                 {"PowerRestorePolicy", "LastState"},
                 {"LastResetTime", date_time(value_or<std::uint64_t>(bus.properties(dbus::kChassisState),
                                                                     "LastStateChangeTime", 0))},
                 {"BootProgress",
                  {{"LastState", stage == "OSRunning"     ? "OSRunning"
                                 : stage == "Unspecified" ? "None"
                                                          : "PrimaryProcessorInitializationStarted"}}},
                 {"Boot", describe_boot(bus)},
                 {"ProcessorSummary", {{"Count", cpus.size()}, {"CoreCount", cores}}},
                 {"MemorySummary", {{"TotalSystemMemoryGiB", static_cast<double>(kibibytes) / (1 << 20)}}},
                 {"Processors", link(kSystem + "/Processors")},
                 {"LogServices", link(kSystem + "/LogServices")},
                 {"Links", {{"Chassis", links({kChassis})}, {"ManagedBy", links({kManager})}}}});
  if (system["PowerState"] == "Off") system["Status"]["State"] = "StandbyOffline";
  return system;
}

// Nothing is written until all of the request has been checked.
json change_system(Service& service, Call& call) {
  const json current = service.get(call.path, call.account);
  const Fields fields(call.body, {"Boot", kLocatorFields[0], kLocatorFields[1]}, current);
  std::vector<std::tuple<dbus::Address, const char*, dbus::Value>> writes;
  if (const std::optional<bool> lit = chosen_locator(fields))
    writes.emplace_back(dbus::kIdentifyLed, "Asserted", *lit);

  const json none = json::object();
  const Fields boot(fields.has("Boot") ? fields.object("Boot") : none,
                    {"BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"},
                    current["Boot"]);
  if (boot.has("BootSourceOverrideTarget")) {
    const std::string target = boot.choice("BootSourceOverrideTarget", kBootTargets);
    writes.emplace_back(dbus::kBootSource, "BootSource",
                        dbus::kBootSource.interface + ".Sources." + kBootSources.at(target));
    writes.emplace_back(
        dbus::kBootMode, "BootMode",
        dbus::kBootMode.interface + (target == "BiosSetup" ? ".Modes.Setup" : ".Modes.Regular"));
  }
  if (boot.has("BootSourceOverrideEnabled")) {
    const std::string when = boot.choice("BootSourceOverrideEnabled", {"Disabled", "Once", "Continuous"});
    writes.emplace_back(dbus::kBootEnabled, "Enabled", when != "Disabled");
    writes.emplace_back(dbus::kBootOnce, "Enabled", when == "Once");
  }
  if (boot.has("BootSourceOverrideMode")) {
    const bool uefi = boot.choice("BootSourceOverrideMode", {"UEFI", "Legacy"}) == "UEFI";
    writes.emplace_back(dbus::kBootType, "BootType",
                        dbus::kBootType.interface + (uefi ? ".Types.EFI" : ".Types.Legacy"));
  }
  for (const auto& [address, property, value] : writes) service.bus.set(address, property, value);
  return {};
}

Objects find_processors(Bus& bus) {
  Objects all = find_items(bus, dbus::kCpuItem);
  all.merge(find_items(bus, dbus::kAcceleratorItem));
  return all;
}

void add_system(Service& service) {
  Bus& bus = service.bus;
  service.collection(kRoot + "/Systems", "ComputerSystem", [](Call&) { return Names{"system"}; });
  const json actions = service.reset_action(
      kSystem, "ComputerSystem", Role::kOperator,
      {"On", "ForceOn", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart", "PowerCycle"},
      [&](const std::string& type) { reset_system(bus, type); });
  service.resource(kSystem, "ComputerSystem.v1_16_0", [&, actions](Call&) {
    json system = describe_system(service);
    system["Actions"] = actions;
    return system;
  });
  service.route("PATCH", kSystem, Role::kOperator, [&](Call& call) { return change_system(service, call); });

  service.collection(kSystem + "/Processors", "Processor",
                     [&](Call&) { return ids_of(find_processors(bus)); });
  service.resource(kSystem + "/Processors/*", "Processor.v1_11_0", [&](Call& call) {
    const Objects all = find_processors(bus);
    if (!all.contains(call.id)) throw Refusal(kNotFound, {call.path});
    const auto cores = value_or<std::uint32_t>(all.at(call.id), "CoreCount", 0);
    json processor = describe_item(all.at(call.id));
    processor["ProcessorType"] = cores > 0 ? "CPU" : "GPU";
    if (cores == 0) return processor;
    processor.update({{"ProcessorArchitecture", "x86"},
                      {"InstructionSet", "x86-64"},
                      {"TotalCores", cores},
                      {"TotalThreads", cores}});
    return processor;
  });
}

// Oldest first.
json log_entries(Bus& bus) {
  std::map<std::uint32_t, Properties> in_order;
  for (const auto& [path, interfaces] : bus.call<std::map<dbus::Path, dbus::Interfaces>>(
           {dbus::kLog.service, dbus::kLog.path, dbus::kObjectManager}, "GetManagedObjects")) {
    const auto entry = interfaces.find(dbus::kLogEntry);
    if (entry != interfaces.end()) in_order[value_or<std::uint32_t>(entry->second, "Id", 0)] = entry->second;
  }
  json entries = json::array();
  for (const auto& [id, entry] : in_order) {
    const std::string level = last_part(text_of(entry, "Severity"));
    const bool harmless = level == "Informational" || level == "Notice" || level == "Debug";
    entries.push_back({{"@odata.id", fmt::format("{}/Entries/{}", kEventLog, id)},
                       {"@odata.type", "#LogEntry.v1_9_0.LogEntry"},
                       {"Id", std::to_string(id)},
                       {"Name", "Event"},
                       {"EntryType", "Event"},
                       {"Severity", harmless             ? "OK"
                                    : level == "Warning" ? "Warning"
                                                         : "Critical"},
                       {"Created", date_time(value_or<std::uint64_t>(entry, "Timestamp", 0))},
                       {"Message", text_of(entry, "Message")}});
  }
  return entries;
}

void add_event_log(Service& service) {
  Bus& bus = service.bus;
  const std::string clear = kEventLog + "/Actions/LogService.ClearLog";
  service.collection(kSystem + "/LogServices", "LogService", [](Call&) { return Names{"EventLog"}; });
  service.resource(kEventLog, "LogService.v1_2_0", [clear](Call&) {
    return json{{"ServiceEnabled", true},
                {"OverWritePolicy", "WrapsWhenFull"},
                {"Entries", link(kEventLog + "/Entries")},
                {"Actions", {{"#LogService.ClearLog", {{"target", clear}}}}}};
  });
  service.route("POST", clear, Role::kOperator, [&](Call&) {
    bus.call(dbus::kLog, "DeleteAll");
    return json();
  });
  service.resource(kEventLog + "/Entries", "LogEntryCollection", [&](Call&) {
    const json entries = log_entries(bus);
    return json{{"Members", entries}, {"Members@odata.count", entries.size()}};
  });
  service.resource(kEventLog + "/Entries/*", "LogEntry.v1_9_0", [&](Call& call) {
    for (const json& entry : log_entries(bus)) {
      if (entry["Id"] == call.id) return entry;
    }
    throw Refusal(kNotFound, {call.path});
  });
}

void add_manager(Service& service) {
  Bus& bus = service.bus;
  service.collection(kRoot + "/Managers", "Manager", [](Call&) { return Names{"bmc"}; });
  const json actions = service.reset_action(kManager, "Manager", Role::kAdministrator,
                                            {"GracefulRestart", "ForceRestart"}, [&](const std::string&) {
                                              bus.set(dbus::kBmcState, "RequestedBMCTransition",
                                                      dbus::kBmcState.interface + ".Transition.Reboot");
                                            });
  service.resource(kManager, "Manager.v1_14_0", [&, actions](Call&) {
    const bool has_console = service.settings.contains("console");
    return json{{"Name", service.settings.at("name") + " BMC"},
                {"ManagerType", service.settings.at("kind") == "rack" ? "RackManager" : "BMC"},
                {"Model", service.settings.contains("gpio") ? "Cnuas BMC on AST2600" : "Cnuas BMC"},
                {"FirmwareVersion", CNUAS_VERSION},
                {"ServiceEntryPointUUID", service.settings.at("uuid")},
                {"Status", status_of({})},
                {"PowerState", "On"},
                {"DateTime", date_time(static_cast<std::uint64_t>(std::time(nullptr)) * 1000)},
                {"LastResetTime",
                 date_time(value_or<std::uint64_t>(bus.properties(dbus::kBmcState), "LastRebootTime", 0))},
                {"SerialConsole",
                 {{"ServiceEnabled", has_console}, {"ConnectTypesSupported", Names(has_console, "IPMI")}}},
                {"NetworkProtocol", link(kManager + "/NetworkProtocol")},
                {"Actions", actions},
                {"Links",
                 {{"ManagerForServers", links({kSystem})},
                  {"ManagerForChassis", links({kChassis})},
                  {"ManagerInChassis", link(kChassis)}}}};
  });
  service.resource(kManager + "/NetworkProtocol", "ManagerNetworkProtocol.v1_5_0", [&](Call&) {
    const auto on_port = [&](const char* setting) {
      return json{{"ProtocolEnabled", true}, {"Port", std::stoi(service.settings.at(setting))}};
    };
    return json{{"HTTPS", on_port("redfish_port")}, {"IPMI", on_port("ipmi_port")}};
  });
}

}  // namespace

void add_system_resources(Service& service) {
  add_system(service);
  add_event_log(service);
  add_manager(service);
}

}  // namespace cnuas::manage::redfish
