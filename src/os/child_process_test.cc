#include "os/child_process.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/process.h"

namespace cnuas::os {
namespace {

std::string read_line(const Fd& from) {
  std::string line;
  for (char letter = 0; read(from.get(), &letter, 1) == 1 && letter != '\n';) line += letter;
  return line;
}

int status_at_end(ChildProcess& child) {
  pollfd ended{child.descriptor(), POLLIN};
  poll(&ended, 1, -1);
  return shell_status(child.wait_status().value_or(-1));
}

TEST(ChildProcess, WritesWhereItIsToldAndGivesItsStatus) {
  const auto output = make_socket_pair(SOCK_STREAM);
  const auto errors = make_socket_pair(SOCK_STREAM);
  ChildProcess child({.command = {"sh", "-c", "pwd; echo $WORD >&2; exit 7"},
                      .directory = "/",
                      .environment = {"WORD=trouble"},
                      .output = output.second.get(),
                      .errors = errors.second.get()});
  EXPECT_EQ(read_line(output.first), "/");
  EXPECT_EQ(read_line(errors.first), "trouble");
  EXPECT_EQ(status_at_end(child), 7);
  EXPECT_EQ(child.pid(), 0);
}

TEST(ChildProcess, AUsersCommandIsStoppedWithAllThatItStarted) {
  auto output = make_socket_pair(SOCK_STREAM);
  {
    ChildProcess child({.command = {"sh", "-c", "sleep 3600 & echo started; wait"},
                        .output = output.second.get(),
                        .stop_signal = SIGTERM,
                        .is_users_command = true});
    output.second = Fd();
    EXPECT_EQ(read_line(output.first), "started");
    EXPECT_EQ(child.wait_status(), std::nullopt);
  }
  char letter = 0;
  EXPECT_EQ(read(output.first.get(), &letter, 1), 0) << "the end comes only when sleep has gone too";
}

}  // namespace
}  // namespace cnuas::os
