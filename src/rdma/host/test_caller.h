// For unit tests and fuzzers.
#pragma once

#include <climits>
#include <memory>
#include <optional>
#include <stdexcept>

#include "base/scheduler.h"
#include "rdma/host/device_file.h"

namespace cnuas::rdma::host {

// A program with one open device, which it calls directly instead of through the shim and a socket.
class Caller final : private SystemCall {
 public:
  using Buffer = std::vector<std::uint8_t>;

  Caller(Scheduler& scheduler, std::unique_ptr<DeviceFile> file)
      : scheduler_(scheduler), file_(std::move(file)) {}
  virtual ~Caller() = default;

  // Every call must end, and only once. The result is the system call's, or minus an errno.
  std::int64_t call(const Request& request, const Buffer& body, std::vector<os::Fd> descriptors = {}) {
    request_ = request;
    body_ = Buffer(body.begin(), body.end());  // with no spare capacity to hide an overrun
    descriptors_ = std::move(descriptors);
    result_.reset();
    stores.clear();
    finish_on_error(*this, [this] { file_->handle(*this); });
    if (!scheduler_.run_until([this] { return result_.has_value(); }, std::chrono::minutes(1)))
      throw std::logic_error("a call never ended");
    return result_.value_or(0);
  }
  std::int64_t write(const Buffer& body) { return call({Call::kWrite}, body); }

  // Of the last call.
  template <typename Plain>
  Plain stored(std::size_t index = 0) const {
    Plain plain{};
    const Buffer& bytes = stores.at(index).second;
    std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof plain), mutable_bytes_of(plain).begin());
    return plain;
  }

  int descriptor() const { return file_->descriptors_for_program().front(); }

  std::vector<std::pair<std::uint64_t, Buffer>> stores;  // by the last call, each with its address
  std::vector<os::Fd> given;                             // by all calls

 private:
  const Request& request() const override { return request_; }
  Bytes body() const override { return body_; }
  // No process can have this id, so DMA reaches only the file that stands for its memory.
  pid_t caller() const override { return INT_MAX; }
  std::vector<os::Fd>& descriptors() override { return descriptors_; }
  void store(std::uint64_t address, Bytes bytes) override {
    stores.emplace_back(address, Buffer(bytes.begin(), bytes.end()));
  }
  void store_descriptor(std::uint64_t, os::Fd fd, Store::Kind) override { given.push_back(std::move(fd)); }
  void finish(std::int64_t result) override {
    if (result_) throw std::logic_error("a call ended twice");
    result_ = result;
  }

  Scheduler& scheduler_;
  Request request_;
  Buffer body_;
  std::vector<os::Fd> descriptors_;
  std::optional<std::int64_t> result_;
  std::unique_ptr<DeviceFile> file_;
};

}  // namespace cnuas::rdma::host
