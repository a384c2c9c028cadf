#include "lab/why/program_ends.h"

#include <sys/socket.h>

#include "lab/why/explanations.h"
#include "rdma/host/protocol.h"

namespace cnuas::lab {
namespace {

pid_t process_at(const os::Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace

ProgramEnds::ProgramEnds(os::EventLoop& loop, const LabDirectory& directory, Journal& journal,
                         Observers<const BladePlan&>& first_entries)
    : loop_(loop),
      directory_(directory),
      journal_(journal),
      entries_(first_entries.add([this](const BladePlan& blade) { listen_on(blade); })) {}

void ProgramEnds::listen_on(const BladePlan& blade) {
  const std::filesystem::path root = directory_.blade(blade.name);
  listeners_.emplace_back(loop_, root / rdma::host::kWhySocket, SOCK_STREAM, [this, &blade](os::Fd socket) {
    const std::string text =
        explain_failed_program(journal_.entries_of({&blade, process_at(socket)}), loop_.scheduler().now());
    send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);  // far less than a socket holds
  });
  listeners_.emplace_back(loop_, root / rdma::host::kGoodEndSocket, SOCK_STREAM,
                          [this, &blade](os::Fd socket) {
                            journal_.on_good_end({&blade, process_at(socket)});
                          });
}

}  // namespace cnuas::lab
