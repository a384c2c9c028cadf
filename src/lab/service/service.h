// Serves operations on this host. Handlers run on the data thread in slices, and JSON is made on another.
#pragma once

#include <deque>

#include "lab/control/protocol.h"
#include "lab/service/handler.h"
#include "os/line_server.h"
#include "os/worker.h"

namespace cnuas::lab {

// The lab must outlive it. Each Reply is called once, on the data thread, unless the service ends first.
class Service {
 public:
  using Reply = os::LineServer::Reply;

  Service(Lab& lab, Hosts& hosts);
  ~Service();

  // Replies to one line from the control socket, whatever it holds.
  void serve(std::string_view line, const Reply& reply);

  // Its steps, for a host of a split lab. The first replies itself if the line is no sound request.
  void read(std::string_view line, const Reply& reply, const std::function<void(Call)>& then);
  void run(Call call, Reply reply);
  // Replies with the line that `make` gives on the other thread, or with the error that it throws.
  void reply_with(std::function<std::string()> make, Reply reply);

 private:
  struct Job;

  void run_slice(const std::shared_ptr<Job>& job);
  void run_next_slice();

  Lab& lab_;
  Hosts& hosts_;
  Handlers handlers_;
  std::deque<std::shared_ptr<Job>> paused_;
  Timer next_slice_;
  os::Worker worker_;
};

}  // namespace cnuas::lab
