#include "lab/plan/manage_plan.h"

#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {
namespace {

namespace fs = std::filesystem;

std::set<std::string> names_of_bmcs(const LabPlan& plan) {
  std::set<std::string> racks;
  for (const BladePlan& blade : plan.blades) {
    if (!blade.rack.empty()) racks.insert(blade.rack);
  }
  if (racks.size() > kMaxManagedRacks || plan.blades.size() > kMaxManagedBlades) {
    throw InputError(
        "a managed lab has at most {} racks and {} blades, not {} and {}; choose some with --blades",
        kMaxManagedRacks, kMaxManagedBlades, racks.size(), plan.blades.size());
  }
  std::set<std::string> names = racks;
  const auto add = [&](const std::string& name) {
    if (!names.insert(name).second)
      throw InputError("two BMCs would be named '{}'; rename a rack or blade", name);
  };
  for (const std::string& rack : racks) add(bmc_of_switch(rack));
  for (const BladePlan& blade : plan.blades) add(blade.name);
  return names;
}

// Gives what is wrong with it, or nothing.
std::string choose_machine(ManagePlan& manage, const std::set<std::string>& names, const std::string& name,
                           const std::string& machine, const fs::path& folder) {
  if (!names.contains(name)) {
    return fmt::format("there is no BMC {}; {}", quote_word(name),
                       suggest_spelling(name, {names.begin(), names.end()}));
  }
  const bool is_file = machine != kOnHost && machine != kOnAst2600;
  const fs::path file = fs::absolute(folder / (machine.empty() ? "." : machine));
  if (is_file && !fs::is_regular_file(file)) {
    return fmt::format("{} is neither '{}', '{}' nor a file with a flash image", quote_word(machine), kOnHost,
                       kOnAst2600);
  }
  manage.machines[name] = is_file ? file.native() : machine;
  return "";
}

}  // namespace

std::string machine_of_bmc(const ManagePlan& manage, const std::string& name) {
  const auto found = manage.machines.find(name);
  return found == manage.machines.end() ? kOnHost : found->second;
}

ManagePlan plan_management(const TomlValue& lab, const ManageOptions& options, const LabPlan& plan) {
  const TomlValue& table = lab.table_or_empty("manage");
  table.allow_keys({"enabled", "shelf", "bmc"});
  const bool asked_for = options.enabled || options.shelf || !options.machines.empty();
  ManagePlan manage{.enabled = table.boolean_or("enabled", lab.find("manage") != nullptr) || asked_for,
                    .shelf = options.shelf.value_or(
                        static_cast<ShelfEmulator>(table.choice_or("shelf", 0, kShelfEmulatorNames)))};
  if (!manage.enabled) return manage;

  const std::set<std::string> names = names_of_bmcs(plan);
  for (const TomlValue& choice : table.table_or_empty("bmc").members()) {
    if (options.only_some_blades && !names.contains(choice.key())) continue;
    // A relative path starts from the lab file.
    const fs::path file = choice.place().substr(0, choice.place().rfind(':'));
    const std::string problem =
        choose_machine(manage, names, choice.key(), choice.text(), file.parent_path());
    if (!problem.empty()) choice.refuse(problem);
  }
  for (const auto& [name, machine] : options.machines) {
    const std::string problem = choose_machine(manage, names, name, machine, "");
    if (!problem.empty()) throw InputError("--bmc: {}", problem);
  }
  return manage;
}

}  // namespace cnuas::lab
