#pragma once

#include "http/server.h"

namespace cnuas::manage::redfish {

// The one in the working directory, or else a new one for localhost, signed by itself, which is kept there.
http::Certificate load_or_make_certificate(const std::string& name);

}  // namespace cnuas::manage::redfish
