// One of the processes that a launcher, or a user by hand, has started to share a lab or a sweep.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace cnuas::mesh {

// Each needs a rack, and every pair has a connection.
inline constexpr std::size_t kMaxHosts = 256;

struct Seat {
  std::size_t host = 0;  // the launcher's rank
  std::size_t hosts = 1;
  bool first_on_machine = true;
};

struct Task {
  Seat seat;
  std::string meeting_place;  // the directory
  std::string listen;         // "[INTERFACE or ADDRESS][:PORT]"
  Duration patience{};        // for the others to come
};

// What is not given is read from the launcher's environment. Throws InputError if that does not tell.
Seat find_seat(std::optional<std::size_t> host, std::optional<std::size_t> hosts);

// Removes the variables by which an MPI library would take our children for ranks of the launcher's job.
void leave_launcher();

}  // namespace cnuas::mesh
