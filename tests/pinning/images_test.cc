// A region outlives its process's image, since a child still has the device open. Whoever has that process id
// next maps the same address.
#include "images.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "registered.h"

namespace pinning_check {
namespace {

using verbs_check::Address;
using verbs_check::Endpoint;

// Free in any image.
void* const kPlace = reinterpret_cast<void*>(0x2345'6789'0000);

template <typename Plain>
Plain exchange(int socket, Plain value) {
  verbs_check::require(
      write(socket, &value, sizeof value) < 0 || read(socket, &value, sizeof value) <= 0 ? EPIPE : 0,
      "talking to a child");
  return value;
}

[[noreturn]] void become_stranger(int socket) {
  dup2(socket, STDIN_FILENO);
  execl("/proc/self/exe", "pinning_check", kStrangerArgument, nullptr);
  _exit(127);
}

class Images : public testing::Test {
 protected:
  // The server runs `last_act` once its region is known.
  void start_server(void (*last_act)(int socket)) {
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_), 0);
    server_ = fork();
    if (server_ == 0) {
      close(ends_[0]);
      Endpoint own(0, {});
      const ibv_mr* region = ibv_reg_mr(own.pd, std::memset(map_pages(kPage, kPlace), 'o', kPage), kPage,
                                        verbs_check::kAllRights);
      Address address = own.address();
      address.memory = reinterpret_cast<std::uint64_t>(kPlace);
      address.rkey = region->rkey;
      own.connect(exchange(ends_[1], address));
      // Unlike fork, this runs no handlers, so the child keeps every descriptor. It lasts as long as the
      // test.
      if (_Fork() == 0) {
        pollfd hangup{.fd = ends_[1]};
        _exit(poll(&hangup, 1, -1));
      }
      last_act(ends_[1]);
    }
    ASSERT_EQ(client_.connect(exchange(ends_[0], client_.address())), 0);
  }

  // Linux gives the old bytes. We have none to give, so the request fails.
  void expect_stranger_to_be_spared(ibv_wr_opcode opcode) {
    char word = 0;
    ASSERT_EQ(read(ends_[0], &word, 1), 1);
    std::memset(client_.memory.data(), 'W', kPage);
    ASSERT_EQ(client_.post(opcode, kPage), 0);
    const bool has_read = client_.next_completion().status == IBV_WC_SUCCESS && opcode == IBV_WR_RDMA_READ;
    EXPECT_EQ(runs_in(client_.memory.data(), kPage), run_of(kPage, has_read ? 'o' : 'W'));
    EXPECT_EQ(exchange(ends_[0], word), 's');
    EXPECT_EQ(waitpid(server_, nullptr, 0), server_);
    close(ends_[0]);
    close(ends_[1]);
  }

  // It needs a PID namespace of its own.
  void give_id_to_a_stranger() {
    ASSERT_EQ(waitpid(server_, nullptr, 0), server_);
    ASSERT_TRUE(std::ofstream("/proc/sys/kernel/ns_last_pid") << server_ - 1 << std::flush);
    const pid_t stranger = fork();
    if (stranger == 0) become_stranger(ends_[1]);
    ASSERT_EQ(stranger, server_);
  }

  Endpoint client_{0, {}};
  int ends_[2] = {};
  pid_t server_ = 0;
};

class AfterExec : public Images, public testing::WithParamInterface<ibv_wr_opcode> {};
class AfterIdReuse : public AfterExec {};

TEST_P(AfterExec, NothingReachesTheNewImage) {
  start_server(become_stranger);
  expect_stranger_to_be_spared(GetParam());
}

TEST_P(AfterIdReuse, NothingReachesTheStranger) {
  start_server([](int) { _exit(0); });
  ASSERT_NO_FATAL_FAILURE(give_id_to_a_stranger());
  expect_stranger_to_be_spared(GetParam());
}

INSTANTIATE_TEST_SUITE_P(Images, AfterExec, testing::Values(IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE));
INSTANTIATE_TEST_SUITE_P(Images, AfterIdReuse, testing::Values(IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE));

}  // namespace

// It says when it is ready, and then, when asked, what its page holds.
int be_stranger() {
  const auto* page = static_cast<volatile char*>(std::memset(map_pages(kPage, kPlace), 's', kPage));
  exchange(STDIN_FILENO, 'r');
  const char held = page[0];
  return write(STDIN_FILENO, &held, 1) == 1 ? 0 : 1;
}

}  // namespace pinning_check
