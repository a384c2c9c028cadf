#include "rdma/host/uverbs_command.h"

namespace cnuas::rdma::host {

UverbsCommand::UverbsCommand(SystemCall& call) : call_(call), body_(call.body()) {
  const std::size_t written = body_.size();
  if (written < sizeof(ib_uverbs_cmd_hdr))
    throw VerbError(EINVAL, "a command of {} bytes has no header", written);
  const auto header = fields<ib_uverbs_cmd_hdr>();
  number_ = header.command;
  body_ = body_.subspan(sizeof header);

  // The original form counts words of four bytes, headers included; the extended one words of eight, without.
  bool consistent = header.in_words * 4U == written;
  if (extended()) {
    const auto more = fields<ib_uverbs_ex_cmd_hdr>();
    body_ = body_.subspan(sizeof more);
    consistent = (header.in_words + more.provider_in_words) * 8U == body_.size();
    response_address_ = more.response;
    response_size_ = header.out_words * 8U;
    provider_response_size_ = more.provider_out_words * 8U;
  } else if (header.out_words != 0) {
    response_address_ = fields<std::uint64_t>();
    response_size_ = header.out_words * 4U;
  }
  if (!consistent) throw VerbError(EINVAL, "the command's header disagrees with its length of {}", written);
}

void UverbsCommand::require_room(std::size_t core_size, std::size_t provider_size) const {
  const bool fits = extended() ? core_size <= response_size_ && provider_size <= provider_response_size_
                               : core_size + provider_size <= response_size_;
  if (!fits) throw VerbError(ENOSPC, "the command has no room for its response");
}

void UverbsCommand::respond(Bytes core, Bytes provider) const {
  if (!extended()) require_room(core.size(), provider.size());
  call_.store(response_address_, core.first(room_for(core.size())));
  if (!provider.empty())
    call_.store(response_address_ + (extended() ? response_size_ : core.size()), provider);
}

void UverbsCommand::respond_with_descriptor(os::Fd fd, Store::Kind kind) const {
  call_.store_descriptor(response_address_, std::move(fd), kind);
}

}  // namespace cnuas::rdma::host
