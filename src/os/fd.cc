#include "os/fd.h"

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace cnuas::os {

Fd::~Fd() {
  if (raw_ >= 0) ::close(raw_);
}

void throw_errno(std::string_view doing) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), "cannot " + std::string(doing));
}

}  // namespace cnuas::os
