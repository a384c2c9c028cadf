#include "manage/modbus/master.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <array>
#include <future>

#include "manage/modbus/rtu.h"
#include "os/process.h"

namespace cnuas::manage::modbus {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Optional;

class MasterOnASocket : public testing::Test {
 protected:
  std::future<std::optional<Master::Words>> ask(std::uint8_t address) {
    return std::async(std::launch::async, [this, address] { return master_.read(address, 8, 1, 60s); });
  }
  void await_request() const {
    std::array<std::uint8_t, 8> request{};
    ASSERT_EQ(recv(ends_.second.get(), request.data(), request.size(), MSG_WAITALL), 8);
    EXPECT_TRUE(is_sealed(request.data(), request.size()));
  }
  void answer(std::uint8_t address, std::uint8_t value) const {
    std::array<std::uint8_t, 7> reply{address, kReadHoldingRegisters, 2, 0, value};
    seal(reply.data(), reply.size() - kCrcSize);
    ASSERT_EQ(send(ends_.second.get(), reply.data(), reply.size(), 0), 7);
  }

  std::pair<os::Fd, os::Fd> ends_ = os::make_socket_pair(SOCK_STREAM);
  Master master_{std::move(ends_.first)};
};

TEST_F(MasterOnASocket, LateAnswersAreNotTakenForThisOne) {
  answer(2, 11);  // before the request
  auto result = ask(2);
  await_request();
  answer(1, 22);  // after it, from another device
  answer(2, 33);
  await_request();
  answer(2, 44);
  EXPECT_THAT(result.get(), Optional(ElementsAre(44)));
  EXPECT_FALSE(master_.has_lost_socket());
}

TEST_F(MasterOnASocket, HangingUpEndsAWait) {
  auto result = ask(2);
  await_request();
  master_.hang_up();
  EXPECT_EQ(result.get(), std::nullopt);
  EXPECT_TRUE(master_.has_lost_socket());
}

}  // namespace
}  // namespace cnuas::manage::modbus
