#include "os/line_server.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <system_error>
#include <thread>

namespace cnuas::os {
namespace {

using namespace std::chrono_literals;

class LineServerTest : public testing::Test {
 protected:
  // Runs `client` on a thread of its own, and the server until that is done.
  void converse(const std::function<void()>& client) {
    std::future<void> done = std::async(std::launch::async, client);
    Timer look(loop_.scheduler(),
               [&] { done.wait_for(0s) == std::future_status::ready ? loop_.stop() : look.arm_after(1ms); });
    look.arm_at_once();
    loop_.run();
    done.get();
  }

  void handle(std::string_view request, LineServer::Reply reply) {
    if (request == "later") {
      deferred_ = std::move(reply);
      answer_later_.arm_after(5ms);
    } else if (request != "never") {
      reply(request == "big" ? std::string(kBig, 'x') : "<" + std::string(request) + ">");
    }
  }

  Fd connect_and_send(std::string_view text) const {
    Fd socket = connect_unix(path_, SOCK_STREAM);
    EXPECT_EQ(write(socket.get(), text.data(), text.size()), static_cast<ssize_t>(text.size()));
    return socket;
  }

  static constexpr std::size_t kBig = 4 << 20;  // more than a socket holds
  const std::string path_ = testing::TempDir() + "line_server_test." + std::to_string(getpid());
  EventLoop loop_;
  LineServer::Reply deferred_;
  Timer answer_later_{loop_.scheduler(), [this] { deferred_("at last"); }};
  LineServer server_{loop_, path_, std::bind_front(&LineServerTest::handle, this), "too long"};
};

TEST_F(LineServerTest, AnswersInOrderEvenAfterTheClientStopsSending) {
  converse([this] {
    const Fd socket = connect_and_send("one\r\nlater\nunfinished");
    shutdown(socket.get(), SHUT_WR);
    std::string replies(100, '\0');
    replies.resize(recv(socket.get(), replies.data(), replies.size(), MSG_WAITALL));
    EXPECT_EQ(replies, "<one>\nat last\n<unfinished>\n");
  });
}

TEST_F(LineServerTest, AClientThatDoesNotReadDelaysNobody) {
  converse([this] {
    const Fd stalled = connect_and_send("big\nbig\n");
    EXPECT_EQ(LineClient(path_).ask("big", 10s).size(), kBig);
  });
}

TEST_F(LineServerTest, AReplyToAClientThatLeftIsDropped) {
  converse([this] {
    connect_and_send("later\n");
    std::this_thread::sleep_for(20ms);
    EXPECT_EQ(LineClient(path_).ask("next", 10s), "<next>");
  });
}

TEST_F(LineServerTest, TakesTheLongestRequestAndRefusesALongerOne) {
  converse([this] {
    LineClient client(path_);
    EXPECT_EQ(client.ask(std::string(kMaxRequestLineBytes, 'x'), 10s).size(), kMaxRequestLineBytes + 2);
    EXPECT_EQ(client.ask(std::string(3 * kMaxRequestLineBytes, 'x'), 10s), "too long");
  });
}

TEST_F(LineServerTest, TheClientGivesUpOnSilence) {
  converse([this] { EXPECT_THROW(LineClient(path_).ask("never", 10ms), std::system_error); });
}

TEST_F(LineServerTest, SignalsDoNotRenewTheClientsPatience) {
  const auto usual = std::signal(SIGUSR1, [](int) {});
  converse([this] {
    std::atomic signals_left = 10'000;
    const std::jthread signaller([&, client = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested() && --signals_left > 0) {
        pthread_kill(client, SIGUSR1);
        std::this_thread::sleep_for(1ms);
      }
    });
    EXPECT_THROW(LineClient(path_).ask("never", 200ms), std::system_error);
    EXPECT_GT(signals_left, 0);
  });
  std::signal(SIGUSR1, usual);
}

}  // namespace
}  // namespace cnuas::os
