#pragma once

#include <rdma/ib_user_verbs.h>

#include <algorithm>

#include "rdma/host/device_file.h"
#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {

// One write() to a uverbs device, in either its original or its extended form (rdma/ib_user_verbs.h).
class UverbsCommand {
 public:
  static constexpr std::uint32_t kExtended = IB_USER_VERBS_CMD_FLAG_EXTENDED;

  // Throws VerbError if the headers disagree with the length.
  explicit UverbsCommand(SystemCall& call);

  std::uint32_t number() const { return number_; }
  bool extended() const { return (number_ & kExtended) != 0; }
  SystemCall& call() const { return call_; }

  // The command's own struct, or one of the provider's that follows it at `offset`.
  template <typename Fields>
  Fields fields(std::size_t offset = 0) const {
    if (body_.size() < offset + sizeof(Fields)) throw VerbError(ENOSPC, "the command is too short");
    Fields copy;
    std::memcpy(static_cast<void*>(&copy), body_.data() + offset, sizeof copy);
    return copy;
  }

  // To call before anything is created, since the program could never free what it does not hear of.
  void require_room(std::size_t core_size, std::size_t provider_size = 0) const;
  // A program built with older headers gets as much of an extended response as it has room for.
  std::uint32_t room_for(std::size_t core_size) const {
    return static_cast<std::uint32_t>(std::min(core_size, response_size_));
  }
  void respond(Bytes core, Bytes provider = {}) const;
  // For a response that starts with a descriptor's number; it comes after respond().
  void respond_with_descriptor(os::Fd fd, Store::Kind kind) const;

 private:
  SystemCall& call_;
  std::uint32_t number_ = 0;
  Bytes body_;
  std::uint64_t response_address_ = 0;
  std::size_t response_size_ = 0;           // in the original form, this includes the provider's part
  std::size_t provider_response_size_ = 0;  // extended form only
};

}  // namespace cnuas::rdma::host
