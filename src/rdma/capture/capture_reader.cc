#include "rdma/capture/capture_reader.h"

#include <pcap/pcap.h>
#include <pcap/sll.h>

#include <algorithm>

#include "base/error.h"
#include "rdma/capture/erf.h"
#include "rdma/wire/ethernet.h"

namespace cnuas::rdma {
namespace {

constexpr int kReadableTypes[] = {DLT_EN10MB,    DLT_ERF,        DLT_INFINIBAND,
                                  DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_RAW};

Bytes after(Bytes bytes, std::size_t count) { return bytes.subspan(std::min(count, bytes.size())); }

void unwrap_erf(CapturedFrame& frame) {
  const Bytes record = std::exchange(frame.bytes, {});
  ErfHeader header;
  if (record.size() < sizeof header) return;
  std::memcpy(&header, record.data(), sizeof header);
  Bytes rest = record.subspan(sizeof header);
  for (std::uint8_t type = header.type; (type & ErfHeader::kExtended) != 0 && !rest.empty();
       rest = after(rest, 8)) {
    type = rest[0];
  }
  const int type = header.type & ~ErfHeader::kExtended;
  if (type == ErfHeader::kInfiniBand) {
    frame.link_layer = LinkLayer::kInfiniBand;
  } else if (type == ErfHeader::kEthernet) {
    rest = after(rest, 2);
  } else {
    return;
  }
  const std::size_t size = be16toh(header.frame_size);
  frame.cut_short = rest.size() < size;
  frame.bytes = rest.first(std::min(size, rest.size()));
}

}  // namespace

CaptureReader::CaptureReader(const std::string& path) : path_(path), file_(nullptr, pcap_close) {
  std::FILE* stream = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (stream == nullptr) throw InputError("{}: cannot be read: {}", path, std::strerror(errno));
  char problem[PCAP_ERRBUF_SIZE];
  file_.reset(pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, problem));
  if (!file_) {
    std::fclose(stream);
    throw InputError("{}: not a pcap or pcapng file ({}); if it is compressed, unpack it first", path,
                     problem);
  }
  const int type = pcap_datalink(file_.get());
  if (std::ranges::find(kReadableTypes, type) == std::end(kReadableTypes)) {
    throw InputError("{}: its link type is {}; capture on an Ethernet or InfiniBand port", path,
                     pcap_datalink_val_to_description_or_dlt(type));
  }
}

std::optional<CapturedFrame> CaptureReader::next() {
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* data = nullptr;
  const int result = pcap_next_ex(file_.get(), &header, &data);
  if (result == PCAP_ERROR_BREAK) return {};
  if (result != 1) {
    throw InputError("{}: frame {} cannot be read ({}); the frames before it are sound", path_,
                     frames_read_ + 1, pcap_geterr(file_.get()));
  }
  // Unsigned, so that an absurd timestamp wraps and does no more harm.
  const std::uint64_t time =
      static_cast<std::uint64_t>(header->ts.tv_sec) * 1'000'000'000 + header->ts.tv_usec;
  if (frames_read_ == 0) first_time_ = time;
  CapturedFrame frame{.number = ++frames_read_,
                      .time = Duration(time - first_time_),
                      .bytes = {data, header->caplen},
                      .cut_short = header->caplen < header->len};
  unwrap(frame);
  return frame;
}

Bytes CaptureReader::behind_ethernet_header(const std::uint8_t* ether_type, Bytes packet) {
  if (packet.empty()) return {};
  rebuilt_.assign(EthernetHeader::kUntaggedSize + packet.size(), 0);
  std::ranges::copy(packet,
                    EthernetHeader{.type = load_big_endian<EtherType>(ether_type)}.emit(rebuilt_.data()));
  return rebuilt_;
}

void CaptureReader::unwrap(CapturedFrame& frame) {
  const Bytes record = frame.bytes;
  switch (pcap_datalink(file_.get())) {
    case DLT_ERF: unwrap_erf(frame); break;
    case DLT_INFINIBAND: frame.link_layer = LinkLayer::kInfiniBand; break;
    case DLT_LINUX_SLL:
      frame.bytes = behind_ethernet_header(after(record, offsetof(sll_header, sll_protocol)).data(),
                                           after(record, SLL_HDR_LEN));
      break;
    case DLT_LINUX_SLL2:
      frame.bytes = behind_ethernet_header(record.data(), after(record, SLL2_HDR_LEN));
      break;
    case DLT_RAW: {
      std::uint8_t type[2];
      const int version = record.empty() ? 0 : record[0] >> 4;
      store_big_endian<2>(type,
                          static_cast<std::uint16_t>(version == 6 ? EtherType::kIpv6 : EtherType::kIpv4));
      frame.bytes = version == 4 || version == 6 ? behind_ethernet_header(type, record) : Bytes();
      break;
    }
    default: break;
  }
}

}  // namespace cnuas::rdma
