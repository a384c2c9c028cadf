#include "server.h"

namespace cnuas::firmware {

using namespace manage::modbus;

size_t Server::receive(uint8_t byte) {
  // Only the end of what is too long can be a frame.
  if (size_ == kLongestFrame) {
    for (size_t at = 1; at < size_; ++at) heard_[at - 1] = heard_[at];
    --size_;
  }
  heard_[size_++] = byte;
  silent_for_ = 0;
  if (size_ != request_size(heard_, size_) || !is_sealed(heard_, size_)) return 0;
  return serve(heard_, size_);
}

size_t Server::pass_silence(uint32_t milliseconds) {
  const bool settled = silent_for_ >= kSilenceMilliseconds;
  if (size_ == 0 || (silent_for_ += milliseconds) < kSilenceMilliseconds) return 0;
  if (!settled && is_sealed(heard_, size_)) return serve(heard_, size_);
  // Noise may have run straight into a request.
  for (size_t start = 1; !settled && start + kShortestFrame <= size_; ++start) {
    const size_t size = size_ - start;
    if (size != request_size(heard_ + start, size) || !is_sealed(heard_ + start, size)) continue;
    ++errors_.bad_crc;
    module_.count(errors_);
    return serve(heard_ + start, size);
  }

  const bool unfinished = size_ < request_size(heard_, size_);
  if (unfinished && silent_for_ < kPatienceMilliseconds) return 0;
  ++(unfinished ? errors_.cut_short : errors_.bad_crc);
  module_.count(errors_);
  size_ = 0;
  return 0;
}

size_t Server::serve(const uint8_t* request, size_t size) {
  size_ = 0;
  // A function with that flag is some node's exception, never a request.
  if ((request[0] != address_ && request[0] != kBroadcast) || (request[1] & kExceptionFlag) != 0) return 0;
  reply_[0] = address_;
  reply_[1] = request[1];
  size_t reply_size = 0;
  if (const Exception exception = carry_out(request, size, reply_size); exception != Exception::kNone) {
    reply_[1] |= kExceptionFlag;
    reply_[2] = static_cast<uint8_t>(exception);
    reply_size = 3;
  }
  return request[0] == kBroadcast ? 0 : seal(reply_, reply_size);
}

Exception Server::carry_out(const uint8_t* request, size_t size, size_t& reply_size) {
  const size_t wanted = request_size(request, size);
  if (wanted == 0) return Exception::kIllegalFunction;
  if (size != wanted) return Exception::kIllegalDataValue;
  if (request[1] == kReadHoldingRegisters) return read(request, reply_size);

  // Both writes echo their first six bytes.
  for (reply_size = 2; reply_size < 6; ++reply_size) reply_[reply_size] = request[reply_size];
  const uint16_t first = word_at(request + 2);
  if (request[1] == kWriteSingleRegister) return write(first, 1, request + 4);
  const uint16_t count = word_at(request + 4);
  if (count == 0 || count > kMostRegistersWritten || request[6] != 2 * count)
    return Exception::kIllegalDataValue;
  return write(first, count, request + 7);
}

Exception Server::read(const uint8_t* request, size_t& reply_size) {
  const uint16_t first = word_at(request + 2);
  const uint16_t count = word_at(request + 4);
  if (count == 0 || count > kMostRegistersRead) return Exception::kIllegalDataValue;
  if (!module_.has_registers(first, count)) return Exception::kIllegalDataAddress;
  reply_[2] = static_cast<uint8_t>(2 * count);
  for (uint16_t at = 0; at < count; ++at) put_word(reply_ + 3 + 2 * at, module_.read(first + at));
  reply_size = 3 + 2 * size_t{count};
  return Exception::kNone;
}

// All or nothing.
Exception Server::write(uint16_t first, uint16_t count, const uint8_t* values) {
  if (!module_.has_registers(first, count)) return Exception::kIllegalDataAddress;
  for (uint16_t at = 0; at < count; ++at) {
    const Exception exception = module_.check_write(first + at, word_at(values + 2 * at));
    if (exception != Exception::kNone) return exception;
  }
  for (uint16_t at = 0; at < count; ++at) module_.write(first + at, word_at(values + 2 * at));
  return Exception::kNone;
}

}  // namespace cnuas::firmware
