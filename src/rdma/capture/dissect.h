// What a captured frame says, as named fields.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rdma/capture/capture_reader.h"

namespace cnuas::rdma {

struct Field {
  std::string_view name;
  std::variant<std::uint64_t, std::string> value;
  bool hexadecimal = false;  // how people are used to seeing it
};

struct Dissection {
  enum class Icrc { kUnchecked, kOk, kBad };

  std::string_view protocol;  // "RoCEv2", "RoCEv1" or "InfiniBand"
  std::string source;         // these three are empty if the headers made no sense
  std::string destination;
  std::string opcode;
  std::vector<Field> fields;
  Icrc icrc = Icrc::kUnchecked;
  std::string_view problem;  // empty if there is none
};

// Nothing if it is not RDMA. Safe on any bytes.
std::optional<Dissection> dissect(const CapturedFrame& frame);

}  // namespace cnuas::rdma
