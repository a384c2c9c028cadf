// What `cnuas why` calls each cause of a failure, and how that is usually fixed.
#pragma once

#include "rdma/nic/mishap.h"

namespace cnuas::lab {

struct Advice {
  const char* name;  // programs match on these, so they never change
  const char* remedy;
};

Advice advice_for(rdma::Cause cause);

}  // namespace cnuas::lab
