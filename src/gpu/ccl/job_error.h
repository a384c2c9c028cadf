#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "base/clock.h"
#include "base/out_of_memory.h"

namespace cnuas::gpu::ccl {

// Why a job cannot go on, or a call cannot be made.
class JobError : public std::runtime_error {
 public:
  // The values are those of ncclResult_t.
  enum class Cause : std::uint8_t { kDevice = 1, kSystem = 2, kArgument = 4, kUsage = 5, kRemote = 6 };

  JobError(Cause cause, const std::string& words) : std::runtime_error(words), cause_(cause) {}
  // Keeps a JobError's cause; any other exception is the system's fault.
  static JobError from(const std::exception& error) {
    const auto* known = dynamic_cast<const JobError*>(&error);
    return {known != nullptr ? known->cause_ : Cause::kSystem, words_for(error)};
  }

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace cnuas::gpu::ccl
