// The connection manager's messages (IBA volume 1, chapter 12; Linux's ibta_vol1_c12.h lists the fields).
// Each is one management datagram. Offsets here count from the end of its 24-byte header, as the tables do.
#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma::cm {

inline constexpr std::uint8_t kManagementClass = 0x07;

enum class MessageType : std::uint16_t {
  kReq = 0x10,
  kMra = 0x11,
  kRej = 0x12,
  kRep = 0x13,
  kRtu = 0x14,
  kDreq = 0x15,
  kDrep = 0x16,
  kSidrReq = 0x17,
  kSidrRep = 0x18,
};

// A big-endian number of `bits` bits, which starts `first_bit` bits below the top of `byte`.
template <typename Value>
struct Field {
  int byte = 0;
  int bits = 8 * sizeof(Value);
  int first_bit = 0;
};

struct Block {
  int byte = 0;
  std::size_t size = 0;
};

class Message {
 public:
  using Datagram = std::array<std::uint8_t, 256>;

  Message() = default;
  explicit Message(const Datagram& datagram) : datagram_(datagram) {}
  Message(MessageType type, std::uint64_t transaction);

  const Datagram& datagram() const { return datagram_; }
  bool is_of_our_class() const;
  // Of the one version and method that there is, and a type named above.
  bool is_understood() const;
  MessageType type() const;
  std::uint64_t transaction() const;

  template <typename Value>
  Value get(Field<Value> field) const {
    return static_cast<Value>(load(field.byte, field.first_bit, field.bits));
  }
  // Bits that do not fit are dropped.
  template <typename Value>
  Message& set(Field<Value> field, std::type_identity_t<Value> value) {
    store(field.byte, field.first_bit, field.bits, static_cast<std::uint64_t>(value));
    return *this;
  }

  Bytes get(Block block) const;
  // Throws VerbError if there are more bytes than the block holds.
  Message& set(Block block, Bytes bytes);

 private:
  std::uint64_t load(int byte, int first_bit, int bits) const;
  void store(int byte, int first_bit, int bits, std::uint64_t value);

  Datagram datagram_{};
};

enum class RejectReason : std::uint16_t {
  kTimeout = 4,
  kInvalidServiceId = 8,
  kInvalidTransport = 9,
  kStaleConnection = 10,
  kInvalidGid = 12,
  kInvalidMtu = 26,
  kConsumerDefined = 28,
  kVendorOptionNotSupported = 35,
};

enum class SidrStatus : std::uint8_t { kSuccess = 0, kUnsupported = 1, kRejected = 2 };

// What an MRA or a REJ answers.
enum class Subject : std::uint8_t { kReq = 0, kRep = 1, kOther = 2 };

enum class TransportService : std::uint8_t { kRc = 0, kUc = 1 };

// In the header. With the vendor id it carries the options of Enhanced Connection Establishment.
inline constexpr Field<std::uint32_t> kAttributeModifier{-4};
// Every message starts with its sender's number for the conversation, and most go on with the receiver's.
inline constexpr Field<std::uint32_t> kSenderId{0};
inline constexpr Field<std::uint32_t> kReceiverId{4};

namespace req {
inline constexpr Field<std::uint32_t> kVendorId{5, 24};
inline constexpr Field<std::uint64_t> kServiceId{8};
inline constexpr Field<std::uint64_t> kSenderGuid{16};
inline constexpr Field<std::uint32_t> kQp{32, 24};
inline constexpr Field<std::uint8_t> kResponderResources{35};
inline constexpr Field<std::uint8_t> kInitiatorDepth{39};
inline constexpr Field<std::uint8_t> kReceiverResponseTime{43, 5};
inline constexpr Field<TransportService> kTransport{43, 2, 5};
inline constexpr Field<bool> kFlowControl{43, 1, 7};
inline constexpr Field<std::uint32_t> kStartingPsn{44, 24};
inline constexpr Field<std::uint8_t> kSenderResponseTime{47, 5};
inline constexpr Field<std::uint8_t> kRetryCount{47, 3, 5};
inline constexpr Field<std::uint16_t> kPKey{48};
inline constexpr Field<std::uint8_t> kMtu{50, 4};
inline constexpr Field<std::uint8_t> kRnrRetryCount{50, 3, 5};
inline constexpr Field<std::uint8_t> kMaxResends{51, 4};
inline constexpr Field<bool> kSrq{51, 1, 4};
inline constexpr Field<Lid> kSenderLid{52};
inline constexpr Field<Lid> kReceiverLid{54};
inline constexpr Block kSenderGid{56, 16};
inline constexpr Block kReceiverGid{72, 16};
inline constexpr Field<std::uint32_t> kFlowLabel{88, 20};
inline constexpr Field<std::uint8_t> kRate{91, 6, 2};
inline constexpr Field<std::uint8_t> kTrafficClass{92};
inline constexpr Field<std::uint8_t> kHopLimit{93};
inline constexpr Field<std::uint8_t> kServiceLevel{94, 4};
inline constexpr Field<bool> kSubnetLocal{94, 1, 4};
inline constexpr Field<std::uint8_t> kAckTimeout{95, 5};
inline constexpr Block kPrivateData{140, 92};
}  // namespace req

namespace mra {
inline constexpr Field<Subject> kSubject{8, 2};
inline constexpr Field<std::uint8_t> kServiceTime{9, 5};
}  // namespace mra

namespace rej {
inline constexpr Field<Subject> kSubject{8, 2};
inline constexpr Field<std::uint8_t> kInformationSize{9, 7};
inline constexpr Field<RejectReason> kReason{10};
inline constexpr Field<std::uint64_t> kSenderGuid{12};  // the information that goes with kTimeout
inline constexpr Block kPrivateData{84, 148};
}  // namespace rej

namespace rep {
inline constexpr Field<std::uint32_t> kQp{12, 24};
inline constexpr std::array<Field<std::uint8_t>, 3> kVendorIdBytes{{{15}, {19}, {23}}};
inline constexpr Field<std::uint32_t> kStartingPsn{20, 24};
inline constexpr Field<std::uint8_t> kResponderResources{24};
inline constexpr Field<std::uint8_t> kInitiatorDepth{25};
inline constexpr Field<std::uint8_t> kAckDelay{26, 5};
inline constexpr Field<bool> kFlowControl{26, 1, 7};
inline constexpr Field<std::uint8_t> kRnrRetryCount{27, 3};
inline constexpr Field<bool> kSrq{27, 1, 3};
inline constexpr Field<std::uint64_t> kSenderGuid{28};
inline constexpr Block kPrivateData{36, 196};
}  // namespace rep

namespace dreq {
inline constexpr Field<std::uint32_t> kReceiverQp{8, 24};
}  // namespace dreq

// Service ID resolution, which finds the UD queue pair behind a port.
namespace sidr {
inline constexpr Field<std::uint32_t> kRequestId{0};  // the asker's, in both directions
}  // namespace sidr

namespace sidr_req {
inline constexpr Field<std::uint16_t> kPKey{4};
inline constexpr Field<std::uint64_t> kServiceId{8};
inline constexpr Block kPrivateData{16, 216};
}  // namespace sidr_req

namespace sidr_rep {
inline constexpr Field<SidrStatus> kStatus{4};
inline constexpr Field<std::uint32_t> kQp{8, 24};
inline constexpr Field<std::uint64_t> kServiceId{12};
inline constexpr Field<std::uint32_t> kQKey{20};
inline constexpr Block kPrivateData{96, 136};
}  // namespace sidr_rep

}  // namespace cnuas::rdma::cm
