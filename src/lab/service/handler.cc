#include "lab/service/handler.h"

#include "base/error.h"

namespace cnuas::lab {
namespace {

Sliced<AnyValue> in_one_slice(const std::function<AnyValue(Request&)>& handle, Request& request) {
  co_return handle(request);
}

}  // namespace

std::size_t Request::adapter_of(const Blade& chosen) const {
  return index_of_adapter(chosen.plan(), arguments.text("device").value_or(name_of_adapter(0)));
}

Request::Pause Request::pause() {
  // Reading the clock takes as long as a turn of the shortest loops.
  constexpr unsigned kPausesPerLook = 8;
  return {.is_due =
              ++pauses_ % kPausesPerLook == 0 && !has_left_ && std::chrono::steady_clock::now() > slice_end_};
}

std::suspend_always Request::leave_data_thread() {
  has_left_ = true;
  return {};
}

void Handlers::add(std::string_view operation, const std::type_info& result,
                   std::function<AnyValue(Request&)> handle) {
  add_sliced(operation, result,
             [handle = std::move(handle)](Request& request) { return in_one_slice(handle, request); });
}

void Handlers::add_sliced(std::string_view operation, const std::type_info& result,
                          std::function<Steps(Request&)> start) {
  const Operation& described = operation_named(operation);
  if (*described.result.shape->type != result)
    throw Failure("the handler of '{}' must return the type that its renderer takes", operation);
  all_[&described] = std::move(start);
}

void Handlers::check_complete() const {
  for (const Operation& operation : operations()) {
    if (!all_.contains(&operation))
      throw Failure("the operation '{}' has no handler; add one in src/lab/service", operation.name);
  }
}

}  // namespace cnuas::lab
