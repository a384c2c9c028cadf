// Reads pcap and pcapng files, ours and other tools'.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"
#include "rdma/wire/address.h"

struct pcap;

namespace cnuas::rdma {

struct CapturedFrame {
  std::size_t number = 0;  // from 1, as in Wireshark
  Duration time{};         // since the first frame
  LinkLayer link_layer = LinkLayer::kEthernet;
  // Valid until the next frame is read. A capture without Ethernet headers gets ones with zero addresses,
  // and a record that holds no frame gives no bytes.
  Bytes bytes;
  bool cut_short = false;  // by the capture's snapshot length
};

class CaptureReader {
 public:
  // "-" is the standard input. This and next() throw InputError.
  explicit CaptureReader(const std::string& path);

  std::optional<CapturedFrame> next();

 private:
  Bytes behind_ethernet_header(const std::uint8_t* ether_type, Bytes packet);
  void unwrap(CapturedFrame& frame);

  std::string path_;
  std::unique_ptr<pcap, void (*)(pcap*)> file_;
  std::size_t frames_read_ = 0;
  std::uint64_t first_time_ = 0;
  std::vector<std::uint8_t> rebuilt_;
};

}  // namespace cnuas::rdma
