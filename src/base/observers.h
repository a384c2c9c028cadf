#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace cnuas {

// Holding this keeps a callback registered; dropping it ends the registration, even during a notification.
using Subscription = std::shared_ptr<void>;

template <typename... Args>
class Observers {
 public:
  using Callback = std::function<void(Args...)>;

  [[nodiscard]] Subscription add(Callback callback) {
    if (notifying_ == 0) prune();
    auto held = std::make_shared<Callback>(std::move(callback));
    callbacks_.push_back(held);
    return held;
  }

  bool empty() const { return callbacks_.empty(); }

  // Callbacks that are added meanwhile wait for the next notification.
  void notify(Args... args) {
    bool any_dropped = false;
    ++notifying_;
    for (std::size_t i = 0, count = callbacks_.size(); i < count; ++i) {
      if (const auto callback = callbacks_[i].lock()) {
        (*callback)(args...);
      } else {
        any_dropped = true;
      }
    }
    if (--notifying_ == 0 && any_dropped) prune();
  }

 private:
  void prune() {
    std::erase_if(callbacks_, [](const auto& callback) { return callback.expired(); });
  }

  std::vector<std::weak_ptr<Callback>> callbacks_;
  int notifying_ = 0;
};

}  // namespace cnuas
