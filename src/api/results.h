// The results that the server makes itself.
#pragma once

#include "base/record.h"

namespace cnuas::api {

// Of a command that has no --json.
struct Output {
  int status = 0;
  std::string stdout_;
  std::string stderr_;
  bool truncated = false;
};

struct ReportFile {
  std::string name;
  std::int64_t written_ms = 0;
};

// Of /reports.
struct ReportListing {
  std::string folder;
  std::vector<ReportFile> reports;
  std::vector<std::string> scenarios;
  // The files with a name that running a scenario could write, whether they are reports or not.
  std::vector<std::string> taken;
};

}  // namespace cnuas::api
