#include "manage/bmc/board/redfish_relay.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <cerrno>

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;

// The test plays both the caller and QEMU.
class Relay : public testing::Test {
 protected:
  Relay() {
    listen(qemu_.socket.get(), 1);
    relay_.relay_to(qemu_.number);
    const sockaddr_in address = os::loopback_address(port_.number);
    os::checked(connect(caller_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "call");
  }

  void take_turn() {
    Timer stop(loop_.scheduler(), [this] { loop_.stop(); });
    stop.arm_after(1ms);
    loop_.run();
  }

  // Gives the number of the port that the call came from.
  std::uint16_t answer() {
    sockaddr_in source{};
    socklen_t size = sizeof source;
    while (!(answered_ = os::Fd(accept(qemu_.socket.get(), reinterpret_cast<sockaddr*>(&source), &size))))
      take_turn();
    return ntohs(source.sin_port);
  }

  // Sends all of `text` and then the end, and gives what comes out.
  std::string carry(const os::Fd& from, const os::Fd& to, std::string_view text) {
    std::string arrived, piece(1 << 20, '\0');
    for (ssize_t size = -1; size != 0; take_turn()) {
      text.remove_prefix(
          std::max<ssize_t>(send(from.get(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL), 0));
      if (text.empty()) shutdown(from.get(), SHUT_WR);
      size = recv(to.get(), piece.data(), piece.size(), MSG_DONTWAIT);
      arrived.append(piece, 0, std::max<ssize_t>(size, 0));
    }
    return arrived;
  }

  os::EventLoop loop_;
  bool admits_ = true;
  os::LoopbackPort port_ = os::reserve_loopback(), qemu_ = os::bind_loopback(SOCK_STREAM);
  RedfishRelay relay_{loop_, port_, [this](os::Owner) { return admits_; }};
  os::Fd caller_{socket(AF_INET, SOCK_STREAM, 0)}, answered_;
};

TEST_F(Relay, CarriesMoreThanTheSocketsHoldAndAnAnswerAfterTheRequestsEnd) {
  std::string text;
  for (int number = 0; text.size() < 12 << 20; ++number) text += std::to_string(number);
  ASSERT_TRUE(relay_.confirm(answer()));
  EXPECT_TRUE(carry(caller_, answered_, text) == text);
  EXPECT_EQ(carry(answered_, caller_, "answer"), "answer");
}

TEST_F(Relay, TellsNothingToAListenerThatIsNotOurQemu) {
  send(caller_.get(), "password", 8, 0);
  EXPECT_FALSE(relay_.confirm(answer() + 1));
  EXPECT_EQ(carry(answered_, answered_, ""), "");
}

TEST_F(Relay, HangsUpOnACallerThatIsNotAdmitted) {
  admits_ = false;
  for (char byte = 0; recv(caller_.get(), &byte, 1, MSG_DONTWAIT) != 0;) take_turn();
  EXPECT_EQ(accept(qemu_.socket.get(), nullptr, nullptr), -1);
}

TEST_F(Relay, KeepsItsSourcePortsNumberOnEveryAddress) {
  const sockaddr_in twin{
      .sin_family = AF_INET, .sin_port = htons(answer()), .sin_addr = {inet_addr("127.0.0.2")}};
  const os::Fd rival(socket(AF_INET, SOCK_STREAM, 0));
  const int yes = 1;
  setsockopt(rival.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  EXPECT_EQ(bind(rival.get(), reinterpret_cast<const sockaddr*>(&twin), sizeof twin), -1);
  EXPECT_EQ(errno, EADDRINUSE);
}

}  // namespace
}  // namespace cnuas::manage::bmc
