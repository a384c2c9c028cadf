// One open /dev/infiniband file, as the kernel would see it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "base/bytes.h"
#include "os/fd.h"
#include "rdma/host/protocol.h"

namespace cnuas::rdma::host {

// The call in progress. It stays valid until finish(), and the program makes no other on this file meanwhile.
class SystemCall {
 public:
  virtual const Request& request() const = 0;
  virtual Bytes body() const = 0;
  virtual pid_t caller() const = 0;
  virtual std::vector<os::Fd>& descriptors() = 0;

  virtual void store(std::uint64_t address, Bytes bytes) = 0;
  virtual void store_descriptor(std::uint64_t address, os::Fd fd, Store::Kind kind) = 0;
  // `result` is the system call's, or minus an errno.
  virtual void finish(std::int64_t result) = 0;

 protected:
  ~SystemCall() = default;
};

// Runs `work`, and fails the call with the errno of a VerbError or std::system_error that it throws.
void finish_on_error(SystemCall& call, const std::function<void()>& work);

// Destroyed when the program closes the file or dies, and then it frees all that the program held.
class DeviceFile {
 public:
  virtual ~DeviceFile() = default;

  // What the reply to kOpen carries. The file keeps its own copies.
  virtual std::vector<int> descriptors_for_program() const = 0;

  // Calls finish(), now or later, or throws VerbError or std::system_error to fail the call with that errno.
  virtual void handle(SystemCall& call) = 0;
};

}  // namespace cnuas::rdma::host
