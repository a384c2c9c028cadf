// GET /metrics, in Prometheus's text format 0.0.4.
#pragma once

#include <string>

#include "lab/control/lab_directory.h"

namespace cnuas::api {

// With no lab there is only `cnuas_up 0`, so that a scrape still succeeds and an alert can fire.
std::string collect_metrics(const lab::LabDirectory& directory);

}  // namespace cnuas::api
