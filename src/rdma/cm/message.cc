#include "rdma/cm/message.h"

#include <algorithm>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::cm {
namespace {

constexpr int kHeaderSize = 24;
constexpr Field<std::uint8_t> kBaseVersion{-24};
constexpr Field<std::uint8_t> kClass{-23};
constexpr Field<std::uint8_t> kClassVersion{-22};
constexpr Field<std::uint8_t> kMethod{-21};
constexpr Field<std::uint64_t> kTransaction{-16};
constexpr Field<MessageType> kAttribute{-8};

constexpr std::uint8_t kMethodSend = 0x03;

constexpr std::uint64_t low_bits(int count) { return ~std::uint64_t{0} >> (64 - count); }

}  // namespace

Message::Message(MessageType type, std::uint64_t transaction) {
  set(kBaseVersion, 1).set(kClass, kManagementClass).set(kClassVersion, 2).set(kMethod, kMethodSend);
  set(kTransaction, transaction).set(kAttribute, type);
}

bool Message::is_of_our_class() const { return get(kClass) == kManagementClass; }

bool Message::is_understood() const {
  return get(kBaseVersion) == 1 && get(kClassVersion) == 2 && get(kMethod) == kMethodSend &&
         type() >= MessageType::kReq && type() <= MessageType::kSidrRep;
}

MessageType Message::type() const { return get(kAttribute); }
std::uint64_t Message::transaction() const { return get(kTransaction); }

Bytes Message::get(Block block) const {
  return Bytes(datagram_).subspan(kHeaderSize + block.byte, block.size);
}

Message& Message::set(Block block, Bytes bytes) {
  if (bytes.size() > block.size) {
    throw VerbError(EINVAL, "the private data is {} bytes too long", bytes.size() - block.size);
  }
  std::copy(bytes.begin(), bytes.end(), &datagram_[kHeaderSize + block.byte]);
  return *this;
}

// No field starts within eight bytes of the end, so each can be handled inside one 64-bit word.
std::uint64_t Message::load(int byte, int first_bit, int bits) const {
  const auto word = load_big_endian<std::uint64_t>(&datagram_[kHeaderSize + byte]);
  return word >> (64 - first_bit - bits) & low_bits(bits);
}

void Message::store(int byte, int first_bit, int bits, std::uint64_t value) {
  std::uint8_t* at = &datagram_[kHeaderSize + byte];
  const int shift = 64 - first_bit - bits;
  const std::uint64_t mask = low_bits(bits) << shift;
  store_big_endian<8>(at, (load_big_endian<std::uint64_t>(at) & ~mask) | (value << shift & mask));
}

}  // namespace cnuas::rdma::cm
