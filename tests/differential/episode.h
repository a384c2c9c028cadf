// One short run of random calls, legal and not, from a seed. Each call is printed with its outcome, in words
// that hold no number which differs from one adapter to the next, so that two systems' outputs can be
// compared.
#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <string>

#include "base/random.h"

namespace random_calls {

// A value, and what to call it.
template <typename Value>
struct Named {
  const char* name;
  Value value;
};

class Episode {
 public:
  explicit Episode(std::uint32_t number) : number_(number), random_(number) {}

  std::uint32_t number() const { return number_; }
  std::size_t below(std::size_t bound) { return random_.below(bound); }
  bool one_in(std::size_t times) { return below(times) == 0; }

  // Adds a word to the description of the call that is being made up.
  void say(const std::string& word) { call_ += (call_.empty() ? "" : " ") + word; }

  template <typename Value>
  Value any(std::initializer_list<Named<Value>> choices) {
    const Named<Value>& chosen = choices.begin()[below(choices.size())];
    say(chosen.name);
    return chosen.value;
  }

  // Now and then one of the odd values. A call gets at most one, so it does not matter which check comes
  // first.
  template <typename Value>
  Value usually(Value usual, std::initializer_list<Named<Value>> odd) {
    if (is_odd_ || !one_in(6)) return usual;
    is_odd_ = true;
    return any(odd);
  }

  // These print the call, and are true if it succeeded.
  bool gave(int error);
  bool gave_errno(int result) { return gave(result == 0 ? 0 : errno); }
  bool made(const void* object) { return gave(object != nullptr ? 0 : errno); }
  void saw(const std::string& outcome);

 private:
  std::uint32_t number_;
  cnuas::RandomStream random_;
  std::string call_;
  bool is_odd_ = false;
};

// The first adapter, on RoCE.
struct Adapter {
  ibv_context* context = nullptr;
  ibv_device_attr limits{};
  ibv_gid link_local{};
  ibv_gid ipv4{};
};

void call_verbs(Episode& episode, const Adapter& adapter);
void call_rdma_cm(Episode& episode, const Adapter& adapter);

}  // namespace random_calls
