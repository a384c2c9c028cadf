#include "base/error.h"

#include <cstdio>
#include <cstdlib>

namespace cnuas {

void abort_on_broken_invariant(const char* condition, const char* file, int line) {
  fmt::print(stderr, "cnuas: internal error at {}:{}: {} does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace cnuas
