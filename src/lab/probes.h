// Tells the refused verbs that a program only tried for from those that stopped it, by what it does next.
// Libraries find an adapter's limits and features by asking until they are refused.
#pragma once

#include <map>
#include <vector>

#include "rdma/nic/mishap.h"

namespace cnuas::lab {

// Follows one process.
class Probes {
 public:
  enum class Verdict {
    kProbe,     // it was harmless
    kOutlived,  // it may have cost something, but the program has gone well past it
  };

  // Whether this is a probe on the face of it: a queue of the kind has just been made and destroyed unused.
  bool is_trial(const rdma::VerbCall& call, rdma::Cause cause) const;
  // `entry` is the journal's id for it.
  void note_refusal(const rdma::VerbCall& call, rdma::Cause cause, std::uint64_t entry);
  // Gives the entries that this settles.
  std::map<std::uint64_t, Verdict> note_success(const rdma::VerbCall& call);

 private:
  struct Refusal {
    rdma::VerbCall call;
    rdma::Cause cause = rdma::Cause::kOther;
    std::uint64_t entry = 0;
    unsigned steps_since = 0;
  };

  static std::optional<Verdict> judge(Refusal& refusal, const rdma::VerbCall& success);

  std::vector<Refusal> open_;
  std::string_view last_verb_;
  std::string_view verb_before_;
};

}  // namespace cnuas::lab
