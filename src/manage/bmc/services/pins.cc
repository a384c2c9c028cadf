#include "manage/bmc/services/pins.h"

#include <fcntl.h>
#include <linux/gpio.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace cnuas::manage::bmc {

PinBank::PinBank(os::EventLoop& loop, const std::string& chip, std::function<void(Pins)> send)
    : send_(std::move(send)) {
  if (!chip.empty()) claim_lines(loop, chip);
}

// The kernel applies the polarities, so a set bit means "asserted" throughout.
void PinBank::claim_lines(os::EventLoop& loop, const std::string& chip) {
  constexpr std::uint64_t kInput =
      GPIO_V2_LINE_FLAG_INPUT | GPIO_V2_LINE_FLAG_EDGE_RISING | GPIO_V2_LINE_FLAG_EDGE_FALLING;
  gpio_v2_line_request request{.consumer = "cnuas-bmcd", .num_lines = kPinCount};
  for (unsigned pin = 0; pin < kPinCount; ++pin) request.offsets[pin] = kFirstGpioLine + pin;
  const auto configure = [&](Pins pins, std::uint64_t flags) {
    gpio_v2_line_config_attribute& attribute = request.config.attrs[request.config.num_attrs++];
    attribute.attr.id = GPIO_V2_LINE_ATTR_ID_FLAGS;
    attribute.attr.flags = flags;
    attribute.mask = pins;
  };
  configure(kInputPins & ~kActiveLowPins, kInput);
  configure(kInputPins & kActiveLowPins, kInput | GPIO_V2_LINE_FLAG_ACTIVE_LOW);
  configure(kOutputPins & ~kActiveLowPins, GPIO_V2_LINE_FLAG_OUTPUT);
  configure(kOutputPins & kActiveLowPins, GPIO_V2_LINE_FLAG_OUTPUT | GPIO_V2_LINE_FLAG_ACTIVE_LOW);

  const os::Fd controller(os::checked(open(chip.c_str(), O_RDWR | O_CLOEXEC), "open " + chip));
  os::checked(ioctl(controller.get(), GPIO_V2_GET_LINE_IOCTL, &request), "claim the lines of " + chip);
  lines_ = os::Fd(request.fd);
  gpio_v2_line_values values{.mask = kInputPins};
  os::checked(ioctl(lines_.get(), GPIO_V2_LINE_GET_VALUES_IOCTL, &values), "read the lines of " + chip);
  inputs_ = static_cast<Pins>(values.bits);
  watch_.emplace(loop, lines_.get(), EPOLLIN, [this](std::uint32_t) { read_edge(); });
}

void PinBank::read_edge() {
  gpio_v2_line_event edge{};
  os::checked(read(lines_.get(), &edge, sizeof edge), "read a GPIO event");
  const auto pin = static_cast<Pin>(1U << (edge.offset - kFirstGpioLine));
  take_inputs(with(inputs_, pin, edge.id == GPIO_V2_LINE_EVENT_RISING_EDGE));
}

void PinBank::drive(Pin pin, bool asserted) {
  if (this->asserted(pin) == asserted) return;
  outputs_ ^= pin;
  if (!lines_) return send_(outputs_);
  gpio_v2_line_values values{.bits = outputs_, .mask = pin};
  os::checked(ioctl(lines_.get(), GPIO_V2_LINE_SET_VALUES_IOCTL, &values), "drive a GPIO line");
}

void PinBank::take_inputs(Pins inputs) {
  const Pins changed = std::exchange(inputs_, inputs & kInputPins) ^ (inputs & kInputPins);
  for (Pins pin = 1; pin <= changed; pin <<= 1) {
    if ((changed & pin) != 0) edges_.notify(static_cast<Pin>(pin), (inputs & pin) != 0);
  }
}

}  // namespace cnuas::manage::bmc
