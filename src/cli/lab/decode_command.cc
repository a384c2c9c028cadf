#include "cli/lab/decode_command.h"

#include "base/error.h"
#include "rdma/capture/dissect.h"

namespace cnuas::cli {
namespace {

using rdma::CapturedFrame;
using rdma::Dissection;

double seconds_of(const CapturedFrame& frame) { return std::chrono::duration<double>(frame.time).count(); }

void print_text(const CapturedFrame& frame, const Dissection& packet) {
  std::string line = fmt::format("{:>5} {:10.6f} {}", frame.number, seconds_of(frame), packet.protocol);
  if (!packet.opcode.empty())
    line += fmt::format(" {} > {}  {} ", packet.source, packet.destination, packet.opcode);
  for (const rdma::Field& field : packet.fields) {
    if (const auto* number = std::get_if<std::uint64_t>(&field.value)) {
      line += fmt::format(fmt::runtime(field.hexadecimal ? " {}={:#x}" : " {}={}"), field.name, *number);
    } else {
      line += fmt::format(" {}={}", field.name, std::get<std::string>(field.value));
    }
  }
  fmt::print("{}  {}{}\n", line, packet.problem.empty() ? "ICRC ok" : "BAD: ", packet.problem);
}

// No text in a dissection comes from the file, so none needs escaping.
void print_json(const CapturedFrame& frame, const Dissection& packet) {
  std::string line = fmt::format(R"({{"frame": {}, "time": {:.9f})", frame.number, seconds_of(frame));
  const auto add_text = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) line += fmt::format(R"(, "{}": "{}")", name, text);
  };
  add_text("protocol", packet.protocol);
  add_text("source", packet.source);
  add_text("destination", packet.destination);
  add_text("opcode", packet.opcode);
  for (const rdma::Field& field : packet.fields) {
    if (const auto* number = std::get_if<std::uint64_t>(&field.value)) {
      line += fmt::format(R"(, "{}": {})", field.name, *number);
    } else {
      add_text(field.name, std::get<std::string>(field.value));
    }
  }
  add_text("icrc", std::array{"unchecked", "ok", "bad"}[static_cast<std::size_t>(packet.icrc)]);
  add_text("problem", packet.problem);
  fmt::print("{}}}\n", line);
}

struct Tally {
  std::size_t frames = 0, icrc_ok = 0, icrc_bad = 0, unchecked = 0;

  void print(bool json) const {
    if (json) {
      fmt::print("{{\"frames\": {}, \"icrc_ok\": {}, \"icrc_bad\": {}}}\n", frames, icrc_ok, icrc_bad);
    } else {
      fmt::print(
          "{} frames: {} with a good ICRC, {} with a bad one, {} that could not be checked, {} not RDMA\n",
          frames, icrc_ok, icrc_bad, unchecked, frames - icrc_ok - icrc_bad - unchecked);
    }
  }
};

int decode(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  rdma::CaptureReader reader(arguments.list("FILE").front());
  Tally tally;
  try {
    while (const auto frame = reader.next()) {
      ++tally.frames;
      const auto packet = rdma::dissect(*frame);
      if (!packet) continue;
      tally.icrc_ok += packet->icrc == Dissection::Icrc::kOk;
      tally.icrc_bad += packet->icrc == Dissection::Icrc::kBad;
      tally.unchecked += packet->icrc == Dissection::Icrc::kUnchecked;
      (json ? print_json : print_text)(*frame, *packet);
    }
  } catch (const InputError&) {
    tally.print(json);  // a capture that was interrupted is still worth its sums
    throw;
  }
  tally.print(json);
  return 0;
}

}  // namespace

Command decode_command() {
  return {"decode",
          "Print a capture's RDMA packets and check each ICRC.",
          {{.names = "FILE", .help = "a pcap or pcapng file, or - for the standard input", .required = true},
           {"--json", "one JSON object a packet, then the totals", Option::Kind::kFlag}},
          decode};
}

}  // namespace cnuas::cli
