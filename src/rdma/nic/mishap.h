// What has gone wrong at an adapter, in a form from which `cnuas why` can look at the other end too.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma {

enum class Cause : std::uint8_t {
  kOther,
  // Work requests.
  kBadKey,
  kBadRange,
  kMissingAccess,
  kUnmappedMemory,
  kNoReceive,
  kReceiveTooSmall,
  kUnequalMtu,
  kTooManyReads,
  kBadRequest,
  kWrongQKey,
  kCqOverflow,
  kFlushed,
  // Verbs.
  kMissingAttribute,
  kWrongState,
  kBadArgument,
  kLimitReached,
  kStillInUse,
  kUnsupported,
  kNotPermitted,
  kConnectionRefused,
  // Hangs and stalls.
  kRnrStall,
  kEndlessRnr,
  kUnarmedCq,
  kFullSendQueue,
  // One adapter can tell no more than these two,
  kNoAnswer,
  kRefusedByPeer,
  // which a look at the rest of the lab turns into one of the above, or of these.
  kWrongGid,
  kWrongLid,
  kWrongQpNumber,
  kWrongQpType,
  kWrongPsn,
  kWrongPKey,
  kPeerNotReady,
  kPeerFailed,
  kPeerGone,
  kLinkDown,
  kCongestion,
  kInjectedFault,
};

struct Reason {
  Cause cause = Cause::kOther;
  std::string words;
};

// What a program has asked for, as far as that tells whether a later call is a second try at the same.
struct VerbCall {
  std::string_view verb;  // "ibv_reg_mr" or the like; it lasts for ever
  int process = 0;        // 0 if unknown, as for a guest
  std::uint64_t subject =
      0;  // the queue pair or identifier that it changes, or the address that it registers
  std::optional<ibv_qp_state> new_state;
  std::uint32_t inline_bytes = 0;  // of a new queue pair: the one limit that a program cannot query
};

// Stands as the verb when the news is that a process's work requests have succeeded.
inline constexpr std::string_view kCompletedWork = "completed work";

struct Mishap {
  enum class Kind : std::uint8_t { kEvent, kCompletion, kVerb, kDrop, kHang, kStall };

  Kind kind = Kind::kEvent;
  Cause cause = Cause::kOther;
  std::uint32_t qp = 0;  // 0 if it concerns none
  std::string what;
  int status = 0;             // of a completion, its ibv_wc_status; of a verb, its errno
  int process = 0;            // 0 if unknown, as for a guest; the adapter fills in a queue pair's owner
  std::optional<Gid> sought;  // the address that did not answer, if there is no queue pair to tell
  Instant when;               // the adapter fills it in
  VerbCall call;              // of a verb
  bool inherited = false;     // it befell a process that uses what another, now ended, had registered
};

}  // namespace cnuas::rdma
