#pragma once

#include "api/routes.h"

namespace cnuas::api {

// An OpenAPI 3.0 document, as JSON.
std::string describe_routes(const std::vector<Route>& routes);

}  // namespace cnuas::api
