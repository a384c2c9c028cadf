// A fault as users ask for it, by `cnuas fault add` or in a lab file.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "rdma/fabric/port.h"
#include "rdma/fabric/setting.h"

namespace cnuas::rdma {

enum class PacketKind {
  kSend,
  kWrite,
  kRead,
  kReadResponse,
  kAtomic,
  kAck,
  kNak,
  kCnp,
  kPause,
  kManagement,
  kOther,
  kAny
};

struct FaultSpec {
  enum class Effect { kNone, kDamage, kDrop, kDown, kFlap, kFailVerb, kQpError, kFatal };
  static constexpr std::uint32_t kEveryQp = 0;

  Effect effect = Effect::kNone;
  // kDamage: chances for each frame, and a delay for all.
  double loss = 0;
  double corruption = 0;
  double duplication = 0;
  double reordering = 0;
  Duration delay{};
  std::uint32_t seed = 1;
  Duration flap{};              // kFlap: how long the link is down, and then up
  std::string verb;             // kFailVerb
  std::optional<int> error;     //
  std::uint32_t qp = kEveryQp;  // kQpError

  // What it watches, and when it acts.
  PacketKind packets = PacketKind::kAny;
  std::optional<Direction> direction;  // as the adapter sees it; both if absent
  std::optional<std::uint32_t> nth;    // counting from 1
  std::optional<std::uint32_t> count;
  Duration after{};
  std::optional<Duration> lasts;

  // As it was asked for.
  std::vector<std::pair<const Setting<FaultSpec>*, std::string>> given;

  // Both throw InputError: the first for a bad value, the second for a fault that makes no sense as a whole.
  void set(const Setting<FaultSpec>& setting, std::string text);
  void check() const;
  std::string options() const;  // "--loss 0.01 --seed 7"
};

const std::vector<Setting<FaultSpec>>& fault_settings();

}  // namespace cnuas::rdma
