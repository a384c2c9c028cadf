// The parts of a lab as JSON, for the reports that share them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {

// What an adapter is, where it is cabled, and the state of its port.
nlohmann::json describe_adapter(Lab& lab, const Blade& blade, std::size_t index);
nlohmann::json describe_links(const LabPlan& plan);
// For a split lab.
nlohmann::json describe_hosts(const LabPlan& plan);

nlohmann::json describe_fault(const std::string& blade, std::size_t adapter, const rdma::FaultSpec& spec);
nlohmann::json describe_plan(const LabPlan& plan);
Parameter::Kind parameter_kind_of(rdma::SettingKind kind);

// "16 blades on 2 switches", from a status or from the description of a plan.
std::string summarise(const nlohmann::json& lab);

}  // namespace cnuas::lab
