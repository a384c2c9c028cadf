// A driver that opens the accelerator soundly, and then spoils its commands and the requests in a mailbox.
#include "cnuas_gpu.h"
#include "exact_memory.h"
#include "gpu/function/calls.h"
#include "gpu/function/gpu_function.h"
#include "guest.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace gpu;
using namespace gpu::function;

constexpr std::uint64_t kPage = GuestRam::kPage;
// In RAM, the command is in page 0 and its list in page 1. The mailbox is last, so that a small slip leaves
// RAM.
constexpr std::uint64_t kMailboxInRam = GuestRam::kBytes - kMailboxBytes;
constexpr std::uint64_t kMailbox = 0x4000'0000;  // in the guest's process
constexpr cnuasgpu_command kOpen{.opcode = CNUASGPU_OPEN, .address = kGlobalBase};
constexpr cnuasgpu_command kMap{
    .opcode = CNUASGPU_MAP, .address = kMailbox, .bytes = kMailboxBytes, .pages = kPage};
constexpr cnuasgpu_command kCall{.opcode = CNUASGPU_CALL, .address = kMailbox};
constexpr std::string_view kKernel =
    ".entry k(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; atom.add.u64 a, [a], 1; }";

class Driver {
 public:
  Driver() {
    ram_.hand_to(device_);
    for (std::uint64_t page = 0; page < kMailboxBytes / kPage; ++page)
      ram_.at<std::uint64_t>(kPage + 8 * page) = kMailboxInRam + page * kPage;
    CNUAS_CHECK(run(kOpen) && run(kMap));
    CNUAS_CHECK(call({.kind = Request::Kind::kAllocate, .bytes = 1024}, {}));
    buffer_ = ram_.at<Reply>(kMailboxInRam).address;
  }

  void misbehave(Input& input) {
    switch (input.below(8)) {
      case 0: poke(device_, input); return device_.reset();  // which may have started any command
      case 1: return input.spoil(ram_.from(kPage).first(8 * kMailboxBytes / kPage));
      case 2:
      case 3: {
        cnuasgpu_command command =
            input.pick({kOpen, kMap, cnuasgpu_command{.address = buffer_, .bytes = 8}});
        if (input.one_in(2)) command.opcode = input.below(CNUASGPU_UNEXPORT + 2);
        input.spoil(mutable_bytes_of(command));
        run(command);
        return;
      }
      default: return make_request(input);
    }
  }

 private:
  void make_request(Input& input) {
    using Kind = Request::Kind;
    const auto kind = static_cast<Kind>(input.below(static_cast<std::size_t>(Kind::kReceiveFrame) + 2));
    const MatrixProduct::Matrix matrix{buffer_, 4};
    Request request{.kind = kind,
                    .to = input.pick({buffer_, kMailbox}),
                    .from = kMailbox + kDataOffset,
                    .bytes = kind == Kind::kLoad ? kKernel.size() : sizeof buffer_,
                    .call = {.shape = {.grid = {input.pick({1U, 3U}), 1, 1}},
                             .time_limit = std::chrono::nanoseconds(input.odd_number())},
                    .product = {4, 4, 4, 1, 1, matrix, matrix, matrix}};
    input.spoil(mutable_bytes_of(request));
    call(request, kind == Kind::kLoad ? Buffer(kKernel.begin(), kKernel.end()) : buffer_of(buffer_));
  }

  bool call(const Request& request, const Buffer& data) {
    ram_.at<Request>(kMailboxInRam) = request;
    std::ranges::copy(data, ram_.from(kMailboxInRam + kDataOffset).begin());
    return run(kCall) && ram_.at<Reply>(kMailboxInRam).status == Status::kSuccess;
  }

  // Every command ends, though a long kernel only when it is told to stop.
  bool run(const cnuasgpu_command& command) {
    auto& place = ram_.at<cnuasgpu_command>(0);
    place = command;
    place.status = CNUASGPU_PENDING;
    interrupted_ = false;
    Timer impatience(loop_.scheduler(), [&] { device_.write(0, CNUASGPU_REG_STOP, 4, command.context); });
    impatience.arm_after(50ms);
    device_.write(0, CNUASGPU_REG_DOORBELL, 4, 0);
    while (!interrupted_) loop_.run();
    return place.status == CNUASGPU_DONE;
  }

  const GuestRam ram_;
  os::EventLoop loop_;
  bool interrupted_ = false;
  pci::Device device_{[this](pci::Bus& bus) {
                        return make_gpu_function(loop_, bus, [](std::uint32_t, std::string_view) {
                          return std::make_unique<ExactMemory>();
                        });
                      },
                      [this](const pci::Msix::Message&) {
                        loop_.stop();
                        return interrupted_ = true;
                      }};
  std::uint64_t buffer_ = 0;
};

}  // namespace

void drive_accelerator(Input& input) {
  Driver driver;
  while (input.has_step()) driver.misbehave(input);
}

}  // namespace cnuas::fuzz
