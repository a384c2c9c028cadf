// GET /events: what happens in the lab, as server-sent events (docs/rest.md).
//
// The daemon is asked twice a second and the answers are compared here. It therefore keeps no subscribers,
// and costs nothing while nobody listens.
#pragma once

#include <condition_variable>
#include <mutex>

#include "api/http.h"
#include "api/routes.h"

namespace cnuas::api {

class Events {
 public:
  Events(const lab::LabDirectory& directory, const std::vector<Route>& routes)
      : directory_(directory), routes_(routes) {}

  Response subscribe(const Request& request);
  // Has every stream look at once, after a request that may have changed something.
  void look_now();

 private:
  class Subscription;

  const lab::LabDirectory& directory_;
  const std::vector<Route>& routes_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::uint64_t wakings_ = 0;
};

}  // namespace cnuas::api
