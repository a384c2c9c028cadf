#include "manage/bmc/cmis.h"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "base/bytes.h"

namespace cnuas::manage::bmc {
namespace {

constexpr std::size_t kPage11 = 128;  // to be added to an address in that page

enum Offset : std::size_t {
  kIdentifier = 0x00,
  kRevision = 0x01,
  kModuleState = 0x03,
  kTemperature = 0x0E,  // 1/256 degree
  kSupply = 0x10,       // 100 uV
  kMediaType = 0x55,
  kIdentifierCopy = 0x80,
  kVendor = 0x81,
  kPartNumber = 0x94,
  kSerial = 0xA6,
  kConnector = 0xCB,
  kChecksum = 0xDE,
  kDataPathStates = kPage11 + 0x80,  // four bits a lane
  kReceiveLoss = kPage11 + 0x93,     // a bit a lane
  kTransmitPower = kPage11 + 0x9A,   // 0.1 uW, a word a lane
  kTransmitBias = kPage11 + 0xAA,    // 2 uA
  kReceivePower = kPage11 + 0xBA,
};

constexpr std::uint8_t kQsfpDd = 0x18;
constexpr std::uint8_t kActivated = 4, kDeactivated = 1;
constexpr std::size_t kTextSize = 16;
constexpr std::size_t kMediaLanes = 4;

std::uint8_t checksum_of(const CmisMemory& memory) {
  return static_cast<std::uint8_t>(std::accumulate(&memory[kIdentifierCopy], &memory[kChecksum], 0U));
}

}  // namespace

CmisMemory emulate_module(const std::string& serial, bool transmitting, bool receiving) {
  CmisMemory memory{};
  const auto put_text = [&](Offset offset, std::string_view text) {
    fmt::format_to_n(&memory[offset], kTextSize, "{:16}", text);
  };
  memory[kIdentifier] = memory[kIdentifierCopy] = kQsfpDd;
  memory[kRevision] = 0x50;
  memory[kModuleState] = (transmitting ? 3 : 1) << 1 | 1;  // ready or low power; no interrupt
  store_big_endian<2>(&memory[kTemperature], (transmitting ? 44 : 28) * 256);
  store_big_endian<2>(&memory[kSupply], 33'000);
  memory[kMediaType] = 2;  // single-mode fibre
  put_text(kVendor, "Cnuas");
  put_text(kPartNumber, "CN-400G-DR4");
  put_text(kSerial, serial);
  memory[kConnector] = 0x0C;  // MPO 1x12
  memory[kChecksum] = checksum_of(memory);

  std::fill_n(&memory[kDataPathStates], 4, (transmitting ? kActivated : kDeactivated) * 0x11);
  memory[kReceiveLoss] = receiving ? 0 : (1 << kMediaLanes) - 1;
  for (std::size_t lane = 0; lane < kMediaLanes; ++lane) {
    store_big_endian<2>(&memory[kTransmitPower + 2 * lane], transmitting ? 12'600 : 0);
    store_big_endian<2>(&memory[kTransmitBias + 2 * lane], transmitting ? 30'000 : 0);
    store_big_endian<2>(&memory[kReceivePower + 2 * lane], receiving ? 10'000 : 0);
  }
  return memory;
}

std::optional<Optics> read_module(const CmisMemory& memory) {
  if (memory[kIdentifier] != kQsfpDd || memory[kChecksum] != checksum_of(memory)) return std::nullopt;
  const auto word = [&](Offset offset) { return load_big_endian<std::uint16_t>(&memory[offset]); };
  const auto text = [&](Offset offset) {
    std::string letters(&memory[offset], &memory[offset + kTextSize]);
    for (char& letter : letters) letter = letter >= ' ' && letter <= '~' ? letter : '?';
    return letters.substr(0, letters.find_last_not_of(' ') + 1);
  };
  return Optics{.vendor = text(kVendor),
                .part_number = text(kPartNumber),
                .serial = text(kSerial),
                .celsius = static_cast<std::int16_t>(word(kTemperature)) / 256.0,
                .volts = word(kSupply) / 1e4,
                .transmit_watts = word(kTransmitPower) / 1e7,
                .receive_watts = word(kReceivePower) / 1e7,
                .transmitting = (memory[kDataPathStates] & 0xF) == kActivated,
                .loss_of_signal = (memory[kReceiveLoss] & 1) != 0};
}

std::string to_hex(const CmisMemory& memory) { return fmt::format("{:02x}", fmt::join(memory, "")); }

std::optional<CmisMemory> from_hex(std::string_view digits) {
  CmisMemory memory{};
  if (digits.size() != 2 * memory.size()) return std::nullopt;
  for (std::size_t at = 0; at < memory.size(); ++at) {
    const char* pair = &digits[2 * at];
    if (std::from_chars(pair, pair + 2, memory[at], 16).ptr != pair + 2) return std::nullopt;
  }
  return memory;
}

}  // namespace cnuas::manage::bmc
