#include "rdma/capture/pcap_format.h"

#include <endian.h>
#include <pcap/pcap.h>

#include "rdma/capture/erf.h"

namespace cnuas::rdma {
namespace {

// pcap's own headers are in the writer's byte order, which readers tell from the magic number.
constexpr std::uint32_t kMicrosecondMagic = 0xA1B2'C3D4;

struct RecordHeader {
  std::uint32_t seconds, microseconds, captured_size, original_size;
};

void append(std::vector<std::uint8_t>& file, Bytes bytes) {
  file.insert(file.end(), bytes.begin(), bytes.end());
}

}  // namespace

void append_pcap_header(std::vector<std::uint8_t>& file, LinkLayer link_layer) {
  const pcap_file_header header{
      .magic = kMicrosecondMagic,
      .version_major = PCAP_VERSION_MAJOR,
      .version_minor = PCAP_VERSION_MINOR,
      .snaplen = 65535,
      .linktype = static_cast<bpf_u_int32>(link_layer == LinkLayer::kEthernet ? DLT_EN10MB : DLT_ERF)};
  append(file, bytes_of(header));
}

void append_pcap_record(std::vector<std::uint8_t>& file, LinkLayer link_layer,
                        std::chrono::system_clock::time_point when, Bytes frame) {
  constexpr std::uint64_t kMillion = 1'000'000;
  const std::uint64_t microseconds = when.time_since_epoch() / std::chrono::microseconds(1);
  const bool as_erf = link_layer == LinkLayer::kInfiniBand;
  const auto size = static_cast<std::uint32_t>(frame.size() + (as_erf ? sizeof(ErfHeader) : 0));
  const RecordHeader header{static_cast<std::uint32_t>(microseconds / kMillion),
                            static_cast<std::uint32_t>(microseconds % kMillion), size, size};
  append(file, bytes_of(header));
  if (as_erf) {
    const std::uint64_t fraction = (std::uint64_t{header.microseconds} << 32) / kMillion;
    const ErfHeader erf{.timestamp = htole64(std::uint64_t{header.seconds} << 32 | fraction),
                        .type = ErfHeader::kInfiniBand,
                        .flags = ErfHeader::kVaryingLength,
                        .record_size = htobe16(static_cast<std::uint16_t>(size)),
                        .frame_size = htobe16(static_cast<std::uint16_t>(frame.size()))};
    append(file, bytes_of(erf));
  }
  append(file, frame);
}

}  // namespace cnuas::rdma
