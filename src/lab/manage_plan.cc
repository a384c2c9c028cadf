#include "lab/manage_plan.h"

#include <set>

#include "base/error.h"
#include "lab/plan.h"

namespace cnuas::lab {

ManagePlan plan_management(const TomlValue& lab, const ManageOptions& options, const LabPlan& plan) {
  const TomlValue& table = lab.table_or_empty("manage");
  table.allow_keys({"enabled"});
  const ManagePlan manage{.enabled =
                              table.boolean_or("enabled", lab.find("manage") != nullptr) || options.enabled};
  if (!manage.enabled) return manage;

  std::set<std::string> racks;
  for (const BladePlan& blade : plan.blades) {
    if (!blade.rack.empty()) racks.insert(blade.rack);
  }
  if (racks.size() > kMaxManagedRacks || plan.blades.size() > kMaxManagedBlades) {
    throw InputError(
        "a managed lab has at most {} racks and {} blades, not {} and {}; choose some with --blades",
        kMaxManagedRacks, kMaxManagedBlades, racks.size(), plan.blades.size());
  }
  return manage;
}

}  // namespace cnuas::lab
