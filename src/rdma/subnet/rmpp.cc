#include "rdma/subnet/rmpp.h"

#include "rdma/subnet/sa_records.h"

namespace cnuas::rdma::subnet {
namespace {

constexpr std::uint8_t kRmppVersion = 1;
constexpr std::uint8_t kNoResponseTime = 0xF8;
constexpr std::uint8_t kUnspecifiedError = 127;
constexpr std::uint32_t kWindow = 64;
// Lengths count all that follows the RMPP header, so the class's own header once per segment.
constexpr std::size_t kSegmentPayload = kMadSize - sizeof(RmppPrefix);

// Device management, device administration and boot information.
bool is_device_class(MadClass of) {
  return of == MadClass{0x06} || of == MadClass{0x10} || of == MadClass{0x12};
}

}  // namespace

bool class_has_rmpp(MadClass of) {
  return of == MadClass::kAdministration || has_oui(of) || is_device_class(of);
}

std::size_t data_offset_of(MadClass of) {
  if (of == MadClass::kAdministration) return sizeof(SaHeader);
  if (is_device_class(of)) return 64;
  return has_oui(of) ? sizeof(RmppPrefix) + 4 : sizeof(MadHeader);
}

bool is_rmpp(Bytes mad) {
  const auto prefix = read_as<RmppPrefix>(mad);
  return class_has_rmpp(prefix.header.management_class) && (prefix.rmpp.flags & RmppHeader::kActive) != 0;
}

RmppSender::RmppSender(std::vector<std::uint8_t> message)
    : message_(std::move(message)), offset_(data_offset_of(read_as<MadHeader>(message_).management_class)) {
  const std::size_t room = kMadSize - offset_;
  total_ =
      static_cast<std::uint32_t>(std::max<std::size_t>(1, (message_.size() - offset_ + room - 1) / room));
}

// The RMPP header is IBA 13.6.2.1.
Mad RmppSender::segment(std::uint32_t number) const {
  const std::size_t room = kMadSize - offset_;
  const Bytes rest = Bytes(message_).subspan(offset_ + (number - 1) * room);
  Mad mad{};
  std::copy_n(message_.begin(), offset_, mad.begin());
  std::copy_n(rest.begin(), std::min(room, rest.size()), mad.begin() + offset_);

  const std::size_t padding = total_ * room - (message_.size() - offset_);
  RmppHeader rmpp{kRmppVersion, RmppHeader::Type::kData, kNoResponseTime | RmppHeader::kActive, 0, number};
  if (number == total_) {
    rmpp.flags |= RmppHeader::kLast;
    rmpp.length_or_window = static_cast<std::uint32_t>(kSegmentPayload - padding);
  }
  if (number == 1) {
    rmpp.flags |= RmppHeader::kFirst;
    rmpp.length_or_window = static_cast<std::uint32_t>(total_ * kSegmentPayload - padding);
  }
  write_over(MutableBytes(mad).subspan(sizeof(MadHeader)), rmpp);
  return mad;
}

std::vector<Mad> RmppSender::take_segments() {
  std::vector<Mad> segments;
  while (sent_ < std::min(total_, window_end_)) segments.push_back(segment(++sent_));
  return segments;
}

RmppSender::Progress RmppSender::receive(const RmppHeader& control) {
  if (control.type != RmppHeader::Type::kAck || control.segment > std::min(total_, window_end_) ||
      control.length_or_window < control.segment) {
    return Progress::kBroken;
  }
  if (control.segment == total_) return Progress::kDone;
  if (control.segment <= acknowledged_ && control.length_or_window <= window_end_) return Progress::kNone;
  acknowledged_ = std::max<std::uint32_t>(acknowledged_, control.segment);
  sent_ = std::max(sent_, acknowledged_);
  window_end_ = std::max<std::uint32_t>(window_end_, control.length_or_window);
  return Progress::kSome;
}

RmppReceiver::Verdict RmppReceiver::receive(const Mad& segment) {
  const auto [header, rmpp] = read_as<RmppPrefix>(segment);
  const bool first = (rmpp.flags & RmppHeader::kFirst) != 0;
  if (rmpp.version != kRmppVersion || rmpp.status != 0 || first != (rmpp.segment == 1))
    return Verdict::kAbort;
  // A repeat means that our acknowledgement was lost. After a gap the sender times out and goes back.
  if (rmpp.segment <= received_) return Verdict::kAcknowledge;
  if (complete_ || rmpp.segment != received_ + 1) return Verdict::kWait;

  const std::size_t offset = data_offset_of(header.management_class);
  std::size_t end = kMadSize;
  complete_ = (rmpp.flags & RmppHeader::kLast) != 0;
  if (complete_ && rmpp.length_or_window <= kSegmentPayload &&
      sizeof(RmppPrefix) + rmpp.length_or_window >= offset) {
    end = sizeof(RmppPrefix) + rmpp.length_or_window;
  }
  message_.insert(message_.end(), segment.begin() + (first ? 0 : offset), segment.begin() + end);
  if (message_.size() > kMaxRmppMessage) return Verdict::kAbort;
  ++received_;
  if (complete_) return Verdict::kComplete;
  if (received_ < window_end_) return Verdict::kWait;
  window_end_ += kWindow;
  return Verdict::kAcknowledge;
}

Mad RmppReceiver::reply(const Mad& segment, Verdict verdict) const {
  auto prefix = read_as<RmppPrefix>(segment);
  prefix.header.method = static_cast<Method>(static_cast<std::uint8_t>(prefix.header.method) ^ kResponseBit);
  constexpr std::uint8_t kFlags = kNoResponseTime | RmppHeader::kActive;
  prefix.rmpp = verdict == Verdict::kAbort
                    ? RmppHeader{kRmppVersion, RmppHeader::Type::kAbort, kFlags, kUnspecifiedError}
                    : RmppHeader{kRmppVersion, RmppHeader::Type::kAck, kFlags, 0, received_, window_end_};
  Mad mad{};
  std::copy_n(segment.begin(), data_offset_of(prefix.header.management_class), mad.begin());
  write_over(mad, prefix);
  return mad;
}

}  // namespace cnuas::rdma::subnet
