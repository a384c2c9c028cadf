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

  // Whether this is a probe on the face of it: the next step in a search upwards for the largest inline size.
  bool is_trial(const rdma::VerbCall& call, rdma::Cause cause) const;
  // `entry` is the journal's id for it.
  void note_refusal(const rdma::VerbCall& call, rdma::Cause cause, std::uint64_t entry);
  // Gives the entries that this settles.
  std::map<std::uint64_t, Verdict> note_success(const rdma::VerbCall& call);
  // The entries that prove to be probes if the process ends well now.
  std::vector<std::uint64_t> made_good() const;

 private:
  struct Refusal {
    rdma::VerbCall call;
    rdma::Cause cause = rdma::Cause::kOther;
    std::uint64_t entry = 0;
    unsigned steps_since = 0;
    bool was_made_good =
        false;  // the same call came next and succeeded, as a second try or for a second object
  };

  void follow_search(const rdma::VerbCall& success);
  static std::optional<Verdict> judge(Refusal& refusal, const rdma::VerbCall& success, bool ends_search);

  std::vector<Refusal> open_;
  // Queue pairs that were made and destroyed unused, one after another and each with more inline data.
  unsigned trials_ = 0;
  std::uint32_t trial_bytes_ = 0;
  std::string_view last_verb_;
};

}  // namespace cnuas::lab
