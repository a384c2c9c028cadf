#include "manage/modbus/master.h"

#include <modbus/modbus.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "manage/modbus/rtu.h"
#include "os/serial_line.h"

namespace cnuas::manage::modbus {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<modbus_t> make_context(const char* device) {
  modbus_t* context = modbus_new_rtu(device, kBaudRate, 'E', 8, 1);
  if (context == nullptr) throw Failure("cannot use {} for Modbus: {}", device, modbus_strerror(errno));
  return {context, modbus_free};
}

}  // namespace

Master::Master(const std::string& device) : context_(make_context(device.c_str())) {
  // Undoes what a killed master left. On a pty, libmodbus fails if parity is all that it has to change.
  os::open_terminal(device);
  if (modbus_connect(context_.get()) != 0)
    throw Failure("cannot open {}: {}", device, modbus_strerror(errno));
}

Master::Master(os::Fd socket) : socket_(std::move(socket)), context_(make_context("a socket")) {
  if (socket_.get() >= FD_SETSIZE) throw Failure("libmodbus cannot wait on over {} descriptors", FD_SETSIZE);
  modbus_set_socket(context_.get(), socket_.get());
}

void Master::prepare(std::uint8_t address, Duration patience) {
  modbus_set_slave(context_.get(), address);
  modbus_set_response_timeout(context_.get(), static_cast<std::uint32_t>(patience / 1s),
                              static_cast<std::uint32_t>(patience % 1s / 1us));
  // What has come since the last call is a late answer to something else. libmodbus flushes only a terminal.
  modbus_flush(context_.get());
  std::array<std::uint8_t, kLongestFrame> late{};
  while (socket_ && recv(socket_.get(), late.data(), late.size(), MSG_DONTWAIT) > 0) continue;
}

std::optional<Master::Words> Master::read(std::uint8_t address, int first, int count, Duration patience) {
  Words words(count);
  prepare(address, patience);
  errno = 0;
  if (modbus_read_registers(context_.get(), first, count, words.data()) == count) return words;
  lost_ |= socket_ && (errno == ECONNRESET || errno == EPIPE);
  // Another device's late answer came first. Ours must pass too, or every later answer would be one behind.
  if (errno == 0 || errno == EMBBADSLAVE) {
    std::array<std::uint8_t, MODBUS_RTU_MAX_ADU_LENGTH> ours{};
    modbus_receive_confirmation(context_.get(), ours.data());
    prepare(address, patience);
    if (modbus_read_registers(context_.get(), first, count, words.data()) == count) return words;
  }
  return std::nullopt;
}

void Master::write(std::uint8_t address, int first, const Words& words, Duration patience) {
  prepare(address, patience);
  modbus_write_registers(context_.get(), first, static_cast<int>(words.size()), words.data());
}

void Master::hang_up() { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace cnuas::manage::modbus
