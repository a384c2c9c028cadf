// The MTU, rate and packet lifetime that the administrator gives for a path or a group.
#pragma once

#include <optional>

#include "rdma/subnet/sa_records.h"

namespace cnuas::rdma::subnet {

// A record, and the components of it that were asked for.
struct Wish {
  Selected wanted;
  bool has_value = false;
  bool has_selector = false;  // without one, the value is meant exactly
};

template <typename Record>
struct Wishes {
  Wishes(const Record& record, std::uint64_t components)
      : mtu{record.mtu, (components & Record::kMtu) != 0, (components & Record::kMtuSelector) != 0},
        rate{record.rate, (components & Record::kRate) != 0, (components & Record::kRateSelector) != 0},
        lifetime{record.lifetime, (components & Record::kLifetime) != 0,
                 (components & Record::kLifetimeSelector) != 0} {}
  Wish mtu, rate, lifetime;
};

// The best that the fabric has and the wish allows, if any.
std::optional<Selected> grant_mtu(const Wish& wish, std::uint8_t largest);
std::optional<Selected> grant_rate(const Wish& wish);
std::optional<Selected> grant_lifetime(const Wish& wish);

// For a group that exists, whose values are fixed.
bool allows(const Wishes<MemberRecord>& wishes, const MemberRecord& group);

}  // namespace cnuas::rdma::subnet
