#include "lab/service/service.h"

#include "base/error.h"
#include "lab/control/log.h"

namespace cnuas::lab {
namespace {

using namespace std::chrono_literals;

// Far below the shortest ACK timeout that programs commonly ask for, 16.8 ms.
constexpr Duration kSlice = 500us;
// A request up to this long is parsed in less time than it takes to hand it to another thread.
constexpr std::size_t kShortRequestBytes = 4096;

std::string reply_from(const std::function<std::string()>& make) {
  try {
    return make();
  } catch (const InputError& error) {
    return error_reply(error.what(), true);
  } catch (const std::exception& error) {
    log_line(fmt::format("a request failed: {}", error.what()));
    return error_reply(error.what(), false);
  }
}

}  // namespace

struct Service::Job {
  Job(Service& service, Call call, Reply own_reply)
      : operation(*call.operation),
        reply(std::move(own_reply)),
        request(service.lab_, service.hosts_, std::move(call.arguments)),
        steps(service.handlers_.start(operation, request)) {}

  // On the other thread, which also frees the result.
  std::string finish() {
    const Steps rest = std::move(steps);
    while (!rest.is_done()) rest.take_next();
    if (rest.outcome().error) std::rethrow_exception(rest.outcome().error);
    return result_reply(operation, rest.outcome().result);
  }

  const Operation& operation;
  Reply reply;
  Request request;
  Steps steps;
};

Service::Service(Lab& lab, Hosts& hosts)
    : lab_(lab),
      hosts_(hosts),
      next_slice_(lab.loop().scheduler(), [this] { run_next_slice(); }),
      worker_(lab.loop()) {
  for (const auto add : {add_activity_handlers, add_blade_handlers, add_bmc_handlers, add_fault_handlers,
                         add_gpu_handlers, add_lab_handlers, add_link_handlers, add_nic_handlers,
                         add_shelf_handlers, add_subnet_handlers, add_switch_handlers, add_why_handlers}) {
    add(handlers_);
  }
  handlers_.check_complete();
}

Service::~Service() = default;

void Service::serve(std::string_view line, const Reply& reply) {
  read(line, reply, [this, reply](Call call) { run(std::move(call), reply); });
}

void Service::read(std::string_view line, const Reply& reply, const std::function<void(Call)>& then) {
  const auto call = std::make_shared<Call>();
  const auto parse = [call, line = std::string(line)] {
    *call = read_request(line);
    return std::string();
  };
  const auto go_on = [call, reply, then](std::string error) {
    error.empty() ? then(std::move(*call)) : reply(std::move(error));
  };
  if (line.size() <= kShortRequestBytes) return go_on(reply_from(parse));
  reply_with(parse, go_on);
}

void Service::run(Call call, Reply reply) {
  run_slice(std::make_shared<Job>(*this, std::move(call), std::move(reply)));
}

void Service::reply_with(std::function<std::string()> make, Reply reply) {
  const auto line = std::make_shared<std::string>();
  worker_.run(
      [line, make = std::move(make)] {
        *line = reply_from(make);
        line->reserve(line->size() + 1);  // or the data thread would copy it to add its newline
      },
      [line, reply = std::move(reply)] { reply(std::move(*line)); });
}

void Service::run_slice(const std::shared_ptr<Job>& job) {
  job->request.slice_end_ = std::chrono::steady_clock::now() + kSlice;
  job->steps.take_next();
  if (!job->steps.is_done() && !job->request.has_left_) {
    paused_.push_back(job);
    // Not at once, which could come before the loop has looked at its descriptors.
    return next_slice_.arm_after(Duration(1));
  }
  if (job->operation.changes_state) hosts_.after_change();
  reply_with([job = job.get()] { return job->finish(); },
             [job](std::string line) {
               job->reply(std::move(line));
               if (job->request.after_reply) job->request.after_reply();
             });
}

void Service::run_next_slice() {
  const std::shared_ptr<Job> job = std::move(paused_.front());
  paused_.pop_front();
  if (!paused_.empty()) next_slice_.arm_after(Duration(1));
  run_slice(job);
}

}  // namespace cnuas::lab
