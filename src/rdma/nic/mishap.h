// What has gone wrong at an adapter, in a form from which `cnuas why` can look at the other end too.
#pragma once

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
  kConnectionRefused,
  // Hangs.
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

struct Mishap {
  enum class Kind : std::uint8_t { kEvent, kCompletion, kVerb, kDrop, kHang };

  Kind kind = Kind::kEvent;
  Cause cause = Cause::kOther;
  std::uint32_t qp = 0;  // 0 if it concerns none
  std::string what;
  int status = 0;             // of a completion, its ibv_wc_status; of a verb, its errno
  int process = 0;            // 0 if unknown, as for a guest; the adapter fills in a queue pair's owner
  std::optional<Gid> sought;  // the address that did not answer, if there is no queue pair to tell
  Instant when;               // the adapter fills it in
};

}  // namespace cnuas::rdma
