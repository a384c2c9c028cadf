#pragma once

#include <string>

#include "gpu/link/frame.h"

namespace cnuas::gpu::ccl {

enum class Kind : std::uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kBroadcast,
  kReduce,
  kSend,
  kReceive
};

// As ncclRedOp_t; every operator that the program has made is the last.
enum class Operator : std::uint8_t { kSum, kProduct, kMax, kMin, kAverage, kScaledSum };

// What the ranks must agree on. Every frame carries it.
struct Signature {
  Kind kind = Kind::kAllReduce;
  link::Element element = link::Element::kUint8;
  Operator op = Operator::kSum;
  std::uint16_t root = 0;  // or the peer
  std::uint64_t count = 0;

  bool operator==(const Signature&) const = default;

  bool is_collective() const { return kind < Kind::kSend; }
  std::size_t bytes() const;
  // Of the caller's buffers; 0 for one that is not used.
  std::size_t input_bytes(int rank, int ranks) const;
  std::size_t output_bytes(int rank, int ranks) const;
  link::Reduction reduction() const {
    return op > Operator::kMin ? link::Reduction::kSum : static_cast<link::Reduction>(op);
  }
  std::string text() const;  // "ncclAllReduce of 8 float32 (sum)"
};

// On memory that this process can reach.
struct Operation {
  Signature signature;
  const std::uint8_t* input = nullptr;
  std::uint8_t* output = nullptr;
  std::array<std::uint8_t, 8> factor{};  // for Operator::kScaledSum
};

}  // namespace cnuas::gpu::ccl
