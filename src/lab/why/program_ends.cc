#include "lab/why/program_ends.h"

#include "lab/why/explanations.h"
#include "os/unix_peer.h"
#include "rdma/host/protocol.h"

namespace cnuas::lab {

ProgramEnds::ProgramEnds(os::EventLoop& loop, const LabDirectory& directory, Journal& journal,
                         Observers<const BladePlan&>& first_entries)
    : loop_(loop),
      directory_(directory),
      journal_(journal),
      entries_(first_entries.add([this](const BladePlan& blade) { listen_on(blade); })) {}

void ProgramEnds::listen_on(const BladePlan& blade) {
  const std::filesystem::path root = directory_.blade(blade.name);
  listeners_.emplace_back(loop_, root / rdma::host::kWhySocket, SOCK_STREAM, [this, &blade](os::Fd socket) {
    const std::string text = explain_failed_program(
        journal_.entries_of({&blade, os::peer_of(socket.get()).pid}), loop_.scheduler().now());
    send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);  // far less than a socket holds
  });
  listeners_.emplace_back(loop_, root / rdma::host::kGoodEndSocket, SOCK_STREAM,
                          [this, &blade](os::Fd socket) {
                            journal_.on_good_end({&blade, os::peer_of(socket.get()).pid});
                          });
}

}  // namespace cnuas::lab
