// Live capture of an adapter's cable, on the lab's capture socket (SOCK_SEQPACKET).
//
// The client sends one CaptureRequest, and shuts down its sending side when it has had enough. The daemon
// sends messages of a CaptureProgress and whole pcap records, so the file is valid after any of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "lab/running/lab.h"

namespace cnuas::lab {

// What the daemon holds for a slow reader. Past this it drops frames from the capture, never from the wire.
inline constexpr std::size_t kMaxCaptureBacklog = 64 << 20;

struct CaptureRequest {
  std::uint64_t adapter = 0;     // an index into Lab::adapters()
  std::uint64_t max_frames = 0;  // 0 for no limit
};

struct CaptureProgress {
  std::uint64_t frames = 0;  // up to the end of this message
  std::uint64_t dropped = 0;
  std::uint64_t finished = 0;  // 1 in the last message
};

class CaptureServer {
 public:
  explicit CaptureServer(Lab& lab);
  ~CaptureServer();

 private:
  class Session;

  Lab& lab_;
  std::map<const Session*, std::unique_ptr<Session>> sessions_;
  os::UnixListener listener_;
};

// The client's end. Hands over the file piece by piece, its header first, until the request is met, `stop`
// becomes readable or the lab ends.
CaptureProgress receive_capture(const LabDirectory& directory, const CaptureRequest& request, int stop,
                                const std::function<void(Bytes)>& on_piece);

}  // namespace cnuas::lab
