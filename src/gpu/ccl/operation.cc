#include "gpu/ccl/operation.h"

#include <fmt/core.h>

#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {

std::size_t Signature::bytes() const { return count * size_of(element); }

std::size_t Signature::input_bytes(int rank, int ranks) const {
  if (kind == Kind::kReceive || (kind == Kind::kBroadcast && rank != root)) return 0;
  return bytes() * (kind == Kind::kReduceScatter ? ranks : 1);
}

std::size_t Signature::output_bytes(int rank, int ranks) const {
  if (kind == Kind::kSend || (kind == Kind::kReduce && rank != root)) return 0;
  return bytes() * (kind == Kind::kAllGather ? ranks : 1);
}

std::string Signature::text() const {
  constexpr std::array kKinds{"AllReduce", "AllGather", "ReduceScatter", "Broadcast",
                              "Reduce",    "Send",      "Recv"};
  constexpr std::array kElements{"int8",   "uint8",   "int32",   "uint32",  "int64",
                                 "uint64", "float16", "float32", "float64", "bfloat16"};
  constexpr std::array kOperators{"sum", "product", "max", "min", "average", "scaled sum"};
  const auto name = [](const auto& names, auto value) { return names.at(static_cast<std::size_t>(value)); };
  std::string words = fmt::format("nccl{} of {} {}", name(kKinds, kind), count, name(kElements, element));
  if (kind == Kind::kAllReduce || kind == Kind::kReduceScatter || kind == Kind::kReduce)
    words += fmt::format(" ({})", name(kOperators, op));
  if (kind == Kind::kBroadcast || kind == Kind::kReduce) words += fmt::format(" with root {}", root);
  return words;
}

}  // namespace cnuas::gpu::ccl
