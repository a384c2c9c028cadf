// Frames as the bytes of a pcap file. Nothing here touches a file, so the data thread can use it freely.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma {

// A file is one header and then any number of records, all for one link layer. InfiniBand is written as
// ERF, the only form of it that Wireshark reads.
void append_pcap_header(std::vector<std::uint8_t>& file, LinkLayer link_layer);
void append_pcap_record(std::vector<std::uint8_t>& file, LinkLayer link_layer,
                        std::chrono::system_clock::time_point when, Bytes frame);

}  // namespace cnuas::rdma
