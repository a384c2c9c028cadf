#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/event_loop.h"
#include "rdma/host/device_file.h"
#include "rdma/host/vigil.h"

namespace cnuas::rdma::host {

// The stand-in's end of one open device: it turns the shim's messages into system calls on a DeviceFile.
class Connection final : private SystemCall {
 public:
  using Open = std::function<std::unique_ptr<DeviceFile>(const std::string& device, pid_t caller)>;

  // `on_closed` is to destroy the connection.
  Connection(os::EventLoop& loop, Vigil& vigil, os::Fd socket, Open open,
             std::function<void(Connection&)> on_closed);
  virtual ~Connection() = default;

  // Empty until the device is open.
  const std::string& device() const { return device_; }
  pid_t opener() const { return opener_; }

 private:
  const Request& request() const override { return request_; }
  Bytes body() const override { return body_; }
  pid_t caller() const override { return caller_; }
  std::vector<os::Fd>& descriptors() override { return descriptors_; }
  void store(std::uint64_t address, Bytes bytes) override;
  void store_descriptor(std::uint64_t address, os::Fd fd, Store::Kind kind) override;
  void finish(std::int64_t result) override;

  bool take_request();
  void open_device();
  void append_store(const Store& store, Bytes bytes);
  void send_reply(std::int64_t result, std::span<const int> descriptors);

  os::Fd socket_;
  Open open_;
  std::function<void(Connection&)> on_closed_;
  std::string device_;
  pid_t opener_ = 0;

  bool in_call_ = false;
  Request request_;
  std::vector<std::uint8_t> body_;
  pid_t caller_ = 0;
  std::vector<os::Fd> descriptors_;
  std::vector<std::uint8_t> reply_;
  std::uint64_t store_count_ = 0;
  std::vector<os::Fd> reply_descriptors_;

  std::unique_ptr<DeviceFile> file_;
  os::Watch watch_;
};

}  // namespace cnuas::rdma::host
