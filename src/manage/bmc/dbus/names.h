// The names in OpenBMC's D-Bus contract that more than one service needs, and the few that Cnuas adds.
#pragma once

#include <string>

#define CNUAS_OPENBMC "xyz.openbmc_project."
#define CNUAS_OPENBMC_PATH "/xyz/openbmc_project/"

namespace cnuas::manage::dbus {

// Where a method or property is.
struct Address {
  std::string service, path, interface;
};

inline const std::string kProperties = "org.freedesktop.DBus.Properties";
inline const std::string kObjectManager = "org.freedesktop.DBus.ObjectManager";

inline const Address kMapper{CNUAS_OPENBMC "ObjectMapper", CNUAS_OPENBMC_PATH "object_mapper",
                             CNUAS_OPENBMC "ObjectMapper"};
inline const std::string kAssociation = CNUAS_OPENBMC "Association";
inline const std::string kAssociationDefinitions = CNUAS_OPENBMC "Association.Definitions";
inline const std::string kNotFound = CNUAS_OPENBMC "Common.Error.ResourceNotFound";
inline const std::string kInvalidArgument = CNUAS_OPENBMC "Common.Error.InvalidArgument";

inline const std::string kInventoryRoot = CNUAS_OPENBMC_PATH "inventory";
inline const std::string kChassisPath = kInventoryRoot + "/system/chassis";
inline const std::string kItem = CNUAS_OPENBMC "Inventory.Item";
inline const std::string kChassisItem = kItem + ".Chassis";
inline const std::string kSystemItem = kItem + ".System";
inline const std::string kCpuItem = kItem + ".Cpu";
inline const std::string kDimmItem = kItem + ".Dimm";
inline const std::string kAcceleratorItem = kItem + ".Accelerator";
inline const std::string kPowerSupplyItem = kItem + ".PowerSupply";
inline const std::string kBatteryItem = kItem + ".Battery";
inline const std::string kFanItem = kItem + ".Fan";
inline const std::string kPortItem = CNUAS_OPENBMC "Inventory.Connector.Port";
inline const std::string kAsset = CNUAS_OPENBMC "Inventory.Decorator.Asset";
inline const std::string kVersion = CNUAS_OPENBMC "Software.Version";
inline const std::string kAvailability = CNUAS_OPENBMC "State.Decorator.Availability";
inline const std::string kOperationalStatus = CNUAS_OPENBMC "State.Decorator.OperationalStatus";
inline const std::string kPowerInputs = CNUAS_OPENBMC "State.Decorator.PowerSystemInputs";

inline const std::string kSensorsRoot = CNUAS_OPENBMC_PATH "sensors";
inline const std::string kSensorValue = CNUAS_OPENBMC "Sensor.Value";
inline const std::string kThreshold = CNUAS_OPENBMC "Sensor.Threshold.";  // then Warning or Critical

inline const Address kHost{CNUAS_OPENBMC "State.Host", CNUAS_OPENBMC_PATH "state/host0",
                           CNUAS_OPENBMC "State.Host"};
inline const Address kBootProgress{kHost.service, kHost.path, CNUAS_OPENBMC "State.Boot.Progress"};
inline const Address kChassisState{CNUAS_OPENBMC "State.Chassis", CNUAS_OPENBMC_PATH "state/chassis0",
                                   CNUAS_OPENBMC "State.Chassis"};
inline const Address kBmcState{CNUAS_OPENBMC "State.BMC", CNUAS_OPENBMC_PATH "state/bmc0",
                               CNUAS_OPENBMC "State.BMC"};

inline const Address kBootEnabled{CNUAS_OPENBMC "Settings", CNUAS_OPENBMC_PATH "control/host0/boot",
                                  CNUAS_OPENBMC "Object.Enable"};
inline const Address kBootOnce{kBootEnabled.service, kBootEnabled.path + "/one_time", kBootEnabled.interface};
inline const Address kBootSource{kBootEnabled.service, kBootEnabled.path,
                                 CNUAS_OPENBMC "Control.Boot.Source"};
inline const Address kBootMode{kBootEnabled.service, kBootEnabled.path, CNUAS_OPENBMC "Control.Boot.Mode"};
inline const Address kBootType{kBootEnabled.service, kBootEnabled.path, CNUAS_OPENBMC "Control.Boot.Type"};

inline const std::string kLedGroups = CNUAS_OPENBMC_PATH "led/groups/";
inline const Address kIdentifyLed{CNUAS_OPENBMC "LED.GroupManager", kLedGroups + "enclosure_identify",
                                  CNUAS_OPENBMC "Led.Group"};

inline const Address kLog{CNUAS_OPENBMC "Logging", CNUAS_OPENBMC_PATH "logging",
                          CNUAS_OPENBMC "Collection.DeleteAll"};
inline const std::string kLogEntry = CNUAS_OPENBMC "Logging.Entry";

// Ours. A shelf's module has `Alarms` (as) and `Activity` (s); a port has `Peer` (s), `Enabled` and `LinkUp`
// (b).
inline const std::string kShelfModule = "cnuas.ShelfModule";
inline const std::string kSwitchPort = "cnuas.SwitchPort";
inline const std::string kRackmonService = CNUAS_OPENBMC "CnuasRackmon";
inline const std::string kRedfishService = "cnuas.Redfish";
inline const Address kIpmi{"cnuas.Ipmi", "/cnuas/ipmi", "cnuas.Ipmi"};

// The end of a path, or of an enumerator's full name.
inline std::string last_part(const std::string& name) { return name.substr(name.find_last_of("/.") + 1); }

}  // namespace cnuas::manage::dbus
