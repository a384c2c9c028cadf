// All that knows the board: a Stellaris LM3S6965 (Cortex-M3), with RS-485 on UART 0 and the backplane on
// UART 1. Interrupts stay masked. They only end the wait, so there are no handlers and nothing to race with.
#include "bbu.h"
#include "psu.h"
#include "server.h"

namespace cnuas::firmware {
namespace {

constexpr uint32_t kClockHertz = 12'500'000;  // as it comes out of reset
// Each tick wakes an emulator, so they are few while nothing is being heard.
constexpr uint32_t kIdleTickMilliseconds = 250;

volatile uint32_t& word(uintptr_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }

// An ARM PL011.
class Uart {
 public:
  Uart(uintptr_t base, int interrupt) : base_(base), interrupt_bit_(1U << interrupt) {
    constexpr uint32_t kSixtyFourthsOfDivisor = 4 * kClockHertz / modbus::kBaudRate;
    word(base + 0x24) = kSixtyFourthsOfDivisor / 64;
    word(base + 0x28) = kSixtyFourthsOfDivisor % 64;
    word(base + 0x2C) = 0x76;   // eight bits, even parity, FIFOs
    word(base + 0x34) = 0;      // the lowest level of the FIFO interrupts
    word(base + 0x38) = 0x50;   // interrupt on receiving, and on a pause in it
    word(base + 0x30) = 0x301;  // enable both directions
    word(kSetEnable) = interrupt_bit_;
  }

  bool has_byte() const { return (word(base_ + kFlags) & kReceiverEmpty) == 0; }
  uint8_t take() const { return static_cast<uint8_t>(word(base_)); }
  void forget_interrupt() const { word(kClearPending) = interrupt_bit_; }

  void send(const void* bytes, size_t size) const {
    for (size_t at = 0; at < size; ++at) {
      while ((word(base_ + kFlags) & kTransmitterFull) != 0) continue;
      word(base_) = static_cast<const uint8_t*>(bytes)[at];
    }
  }

 private:
  static constexpr uintptr_t kFlags = 0x18;
  static constexpr uint32_t kReceiverEmpty = 1 << 4;
  static constexpr uint32_t kTransmitterFull = 1 << 5;
  static constexpr uintptr_t kSetEnable = 0xE000'E100;
  static constexpr uintptr_t kClearPending = 0xE000'E280;

  uintptr_t base_;
  uint32_t interrupt_bit_;
};

class SysTick {
 public:
  // A change loses the part of a period that had passed.
  void set_period(uint32_t milliseconds) {
    if (milliseconds == period_) return;
    period_ = milliseconds;
    word(0xE000'E014) = kClockHertz / 1000 * milliseconds - 1;
    word(0xE000'E018) = 0;
    word(0xE000'E010) = 7;  // count the processor's clock, and interrupt
    word(kInterruptControl) = kClearTick;
  }

  // The period if one has ended since the last call, and otherwise 0.
  uint32_t take_milliseconds() const {
    if ((word(kInterruptControl) & kTickPending) == 0) return 0;
    word(kInterruptControl) = kClearTick;
    return period_;
  }

 private:
  static constexpr uintptr_t kInterruptControl = 0xE000'ED04;
  static constexpr uint32_t kClearTick = 1 << 25;
  static constexpr uint32_t kTickPending = 1 << 26;

  uint32_t period_ = 0;
};

class Backplane {
 public:
  Backplane() { uart_.send(&reported_, sizeof reported_); }

  // True if there are new inputs.
  bool listen() {
    while (uart_.has_byte()) {
      reinterpret_cast<uint8_t*>(&arriving_)[arrived_++] = uart_.take();
      if (arrived_ < sizeof arriving_) continue;
      arrived_ = 0;
      inputs_ = arriving_;
      return true;
    }
    uart_.forget_interrupt();
    return false;
  }

  void report(const Outputs& outputs) {
    if (outputs == reported_) return;
    reported_ = outputs;
    uart_.send(&outputs, sizeof outputs);
  }

  const Inputs& inputs() const { return inputs_; }
  bool has_more() const { return uart_.has_byte(); }

 private:
  Uart uart_{0x4000'D000, 6};
  Inputs inputs_, arriving_;
  size_t arrived_ = 0;
  Outputs reported_;
};

void wait_for_interrupt() { asm volatile("wfi"); }

[[noreturn]] void run(uint8_t address, Module& module) {
  const Uart bus(0x4000'C000, 5);
  Backplane backplane;
  Server server(address, module);
  SysTick tick;
  while (!backplane.listen()) {
    if (!backplane.has_more()) wait_for_interrupt();
  }

  for (bool changed = true;; changed = backplane.listen()) {
    const uint32_t milliseconds = tick.take_milliseconds();
    if (changed || milliseconds > 0) module.step(milliseconds, backplane.inputs());

    // Time counts as silence only if nothing came in it.
    const auto answer = [&](size_t size) {
      if (size > 0 && server.reply()[1] != modbus::kReadHoldingRegisters) module.step(0, backplane.inputs());
      bus.send(server.reply(), size);
    };
    if (!bus.has_byte()) answer(server.pass_silence(milliseconds));
    while (bus.has_byte()) answer(server.receive(bus.take()));
    bus.forget_interrupt();

    backplane.report(module.outputs());
    tick.set_period(server.within_frame() ? Server::kSilenceMilliseconds : kIdleTickMilliseconds);
    if (!bus.has_byte() && !backplane.has_more()) wait_for_interrupt();
  }
}

}  // namespace

// The reset vector. All state is on the stack, so there is no data to copy or clear first.
extern "C" [[noreturn]] void start() {
  asm volatile("cpsid i");
  const Straps straps = *reinterpret_cast<const Straps*>(uintptr_t{manage::shelf::kStrapsAddress});
  if (straps.role == manage::shelf::Role::kPsu) {
    Psu psu(straps);
    run(straps.address, psu);
  }
  Bbu bbu(straps);
  run(straps.address, bbu);
}

// The compiler calls these even where there is no library.
extern "C" void* memset(void* to, int value, size_t size) {
  while (size > 0) static_cast<volatile uint8_t*>(to)[--size] = static_cast<uint8_t>(value);
  return to;
}

extern "C" void* memcpy(void* to, const void* from, size_t size) {
  while (size-- > 0) static_cast<volatile uint8_t*>(to)[size] = static_cast<const uint8_t*>(from)[size];
  return to;
}

}  // namespace cnuas::firmware
