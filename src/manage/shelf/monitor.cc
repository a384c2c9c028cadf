#include "manage/shelf/monitor.h"

#include <algorithm>

#include "manage/modbus/rtu.h"

namespace cnuas::manage::shelf {
namespace {

using namespace std::chrono_literals;

constexpr Duration kAskAfter = 2500ms;  // a little over the rack controller's period
constexpr Duration kStaleAfter = 6s;
constexpr Duration kLookEvery = 250ms;

modbus::Frame question_for(const Slot& slot) {
  const Block block = reading_block(slot.role);
  modbus::Frame frame{slot.address, modbus::kReadHoldingRegisters, 0, 0, 0, 0, 0, 0};
  modbus::put_word(&frame[2], block.first);
  modbus::put_word(&frame[4], block.count);
  modbus::seal(frame.data(), frame.size() - modbus::kCrcSize);
  return frame;
}

}  // namespace

Monitor::Monitor(Scheduler& scheduler, modbus::Segment& segment)
    : scheduler_(scheduler),
      master_(segment, [this](Bytes) { asking_.arm_at_once(); }),
      asking_(scheduler, [this] { ask(); }),
      exchanges_(segment.exchanges().add([this](Bytes request, Bytes reply) { overhear(request, reply); })) {}

void Monitor::start() {
  for (Heard& heard : heard_) heard.next_question = scheduler_.now() + kAskAfter;
  asking_.arm_after(kAskAfter);
}

Readings Monitor::readings() const {
  Readings recent;
  for (std::size_t module = 0; module < kModules; ++module) {
    if (scheduler_.now() - heard_[module].when < kStaleAfter) recent[module] = heard_[module].reading;
  }
  return recent;
}

void Monitor::refresh() {
  // The modules need a moment to settle their shares.
  for (Heard& heard : heard_) heard.next_question = std::min(heard.next_question, scheduler_.now() + 50ms);
}

void Monitor::overhear(Bytes request, Bytes reply) {
  for (std::size_t module = 0; module < kModules; ++module) {
    const Slot& slot = slots()[module];
    if (slot.address != request.front() || !std::ranges::equal(request, question_for(slot))) continue;
    std::vector<std::uint16_t> words(reading_block(slot.role).count);
    if (reply.size() != 5 + 2 * words.size() || !modbus::is_sealed(reply.data(), reply.size())) return;
    for (std::size_t at = 0; at < words.size(); ++at) words[at] = modbus::word_at(&reply[3 + 2 * at]);
    heard_[module] = {decode_reading(slot.role, words), scheduler_.now(), scheduler_.now() + kAskAfter};
  }
}

void Monitor::ask() {
  asking_.arm_after(kLookEvery);
  Heard& due = *std::ranges::min_element(heard_, {}, &Heard::next_question);
  if (master_.busy() || due.next_question > scheduler_.now()) return;
  due.next_question = scheduler_.now() + kAskAfter;
  master_.send(question_for(slots()[&due - heard_.data()]));
}

}  // namespace cnuas::manage::shelf
