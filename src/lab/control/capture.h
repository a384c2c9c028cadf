// Live capture of an adapter's cable, on the lab's capture socket (SOCK_SEQPACKET).
//
// The client sends one CaptureRequest, and shuts down its sending side when it has had enough. The daemon
// sends messages of a CaptureProgress and whole pcap records, so the file is valid after any of them.
#pragma once

#include <cstdint>
#include <functional>

#include "base/bytes.h"
#include "lab/control/lab_directory.h"

namespace cnuas::lab {

// A message is closed when it passes this size, so it can be one frame longer.
inline constexpr std::size_t kFullCaptureMessage = 64 << 10;

struct CaptureRequest {
  std::uint64_t adapter = 0;     // an index into Fabric::adapters()
  std::uint64_t max_frames = 0;  // 0 for no limit
};

struct CaptureProgress {
  std::uint64_t frames = 0;  // up to the end of this message
  std::uint64_t dropped = 0;
  std::uint64_t finished = 0;  // 1 in the last message
};

// The client's end. Hands over the file piece by piece, its header first, until the request is met, `stop`
// becomes readable or the lab ends.
CaptureProgress receive_capture(const LabDirectory& directory, const CaptureRequest& request, int stop,
                                const std::function<void(Bytes)>& on_piece);

}  // namespace cnuas::lab
