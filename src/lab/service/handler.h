// What serves an operation of lab/control/operation.h: a function from a Request to the operation's result.
//
// It runs on the data thread, where every packet of the lab waits for it. A handler whose work is small is
// `Result handle(Request&)`. One whose work grows with the lab is a coroutine, `Sliced<Result>
// handle(Request&)`, which copies what it needs between pauses and may then leave the data thread. Both throw
// InputError or Failure.
#pragma once

#include <coroutine>
#include <exception>
#include <filesystem>

#include "lab/control/lab_operations.h"
#include "lab/control/operation.h"
#include "lab/running/lab.h"

namespace cnuas::lab {

// The hosts of the lab, as one of them sees them. The defaults are for a lab that is not split.
class Hosts {
 public:
  virtual ~Hosts() = default;

  virtual std::vector<HostStatus> list() const { return {}; }
  // Nothing if the blade runs here. Throws Failure if its host is lost.
  virtual std::optional<std::size_t> other_host_of(const BladePlan&) const { return std::nullopt; }
  // The socket, here, of an agent that starts programs on another host's blade.
  virtual std::filesystem::path agent_for(const BladePlan&) { return {}; }
  // An operation that can change this host has run.
  virtual void after_change() {}
  virtual void end_lab() = 0;
};

class Request {
 public:
  struct Pause : std::suspend_always {
    bool await_ready() const noexcept { return !is_due; }
    bool is_due = false;
  };

  Request(Lab& own_lab, Hosts& own_hosts, NamedValues own_arguments)
      : lab(own_lab), hosts(own_hosts), arguments(std::move(own_arguments)) {}

  // Of a required text.
  const std::string& text(const char* key) const { return arguments.at(key).text; }
  // The blade that the argument 'blade' names. These throw InputError for an unknown name.
  Blade& blade() const { return lab.blades().named(text("blade")); }
  Blade* blade_if_given() const { return arguments.contains("blade") ? &blade() : nullptr; }
  // The index of that blade's adapter that 'device' names, or 0.
  std::size_t adapter_of(const Blade& chosen) const;

  // `co_await` this in every turn of a long loop. Now and then it lets the data thread do other work, so the
  // lab may have changed afterwards, though its devices stay where they are.
  Pause pause();
  // After `co_await` on this the handler is on another thread, and of the lab may read only its plan.
  std::suspend_always leave_data_thread();

  Lab& lab;
  Hosts& hosts;
  const NamedValues arguments;
  std::function<void()> after_reply;

 private:
  friend class Service;

  Instant slice_end_;
  unsigned pauses_ = 0;
  bool has_left_ = false;
};

// A handler that has yet to finish.
class Steps {
 public:
  struct Outcome {
    std::suspend_always initial_suspend() const noexcept { return {}; }
    std::suspend_always final_suspend() const noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    AnyValue result;
    std::exception_ptr error;
  };

  Steps(std::coroutine_handle<> handle, Outcome& outcome) : handle_(handle), outcome_(&outcome) {}
  Steps(Steps&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)), outcome_(other.outcome_) {}
  ~Steps() {
    if (handle_) handle_.destroy();
  }

  void take_next() const { handle_.resume(); }
  bool is_done() const { return handle_.done(); }
  Outcome& outcome() const { return *outcome_; }

 private:
  std::coroutine_handle<> handle_;
  Outcome* outcome_;
};

template <typename Result>
struct Sliced : Steps {
  struct promise_type : Outcome {
    Sliced get_return_object() { return {{std::coroutine_handle<promise_type>::from_promise(*this), *this}}; }
    void return_value(Result value) {
      if constexpr (std::is_same_v<Result, AnyValue>) {
        result = std::move(value);
      } else {
        result = AnyValue::of(std::move(value));
      }
    }
  };
};

class Handlers {
 public:
  // These throw Failure unless the operation is described with that result.
  template <typename Result>
  void add(std::string_view operation, Result (*handle)(Request&)) {
    add(operation, typeid(Result), [handle](Request& request) { return AnyValue::of(handle(request)); });
  }
  template <typename Result>
  void add(std::string_view operation, Sliced<Result> (*handle)(Request&)) {
    add_sliced(operation, typeid(Result), handle);
  }
  void add(std::string_view operation, const std::type_info& result,
           std::function<AnyValue(Request&)> handle);

  // Throws Failure if an operation has no handler.
  void check_complete() const;
  Steps start(const Operation& operation, Request& request) const { return all_.at(&operation)(request); }

 private:
  void add_sliced(std::string_view operation, const std::type_info& result,
                  std::function<Steps(Request&)> start);

  std::map<const Operation*, std::function<Steps(Request&)>> all_;
};

// Each subject's file adds its own.
void add_activity_handlers(Handlers& all);
void add_blade_handlers(Handlers& all);
void add_bmc_handlers(Handlers& all);
void add_fault_handlers(Handlers& all);
void add_gpu_handlers(Handlers& all);
void add_lab_handlers(Handlers& all);
void add_link_handlers(Handlers& all);
void add_nic_handlers(Handlers& all);
void add_shelf_handlers(Handlers& all);
void add_subnet_handlers(Handlers& all);
void add_switch_handlers(Handlers& all);
void add_why_handlers(Handlers& all);

}  // namespace cnuas::lab
