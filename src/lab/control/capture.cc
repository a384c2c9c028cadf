#include "lab/control/capture.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "os/unix_socket.h"

namespace cnuas::lab {

CaptureProgress receive_capture(const LabDirectory& directory, const CaptureRequest& request, int stop,
                                const std::function<void(Bytes)>& on_piece) {
  constexpr int kStopPatienceMs = 5000;
  const os::Fd socket = os::connect_unix(directory.capture_socket(), SOCK_SEQPACKET);
  os::checked(send(socket.get(), &request, sizeof request, MSG_NOSIGNAL), "ask for a capture");

  CaptureProgress progress;
  std::vector<std::uint8_t> message(2 * kFullCaptureMessage);
  std::array<pollfd, 2> sources{{{socket.get(), POLLIN, 0}, {stop, POLLIN, 0}}};
  while (progress.finished == 0 && TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(),
                                                           sources[1].fd < 0 ? kStopPatienceMs : -1)) > 0) {
    if (sources[1].revents != 0) {
      shutdown(socket.get(), SHUT_WR);
      sources[1].fd = -1;
    }
    if (sources[0].revents == 0) continue;
    const ssize_t size = recv(socket.get(), message.data(), message.size(), 0);
    if (size < static_cast<ssize_t>(sizeof progress)) break;
    std::memcpy(&progress, message.data(), sizeof progress);
    on_piece(Bytes(message).subspan(sizeof progress, size - sizeof progress));
  }
  return progress;
}

}  // namespace cnuas::lab
