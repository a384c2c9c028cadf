// How the engine runs threads, warps and blocks, and what it stops. No clock is read: no launch has a time
// limit.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>

#include "gpu/engine/fault.h"
#include "gpu/engine/launch.h"

namespace cnuas::gpu {
namespace {

using testing::Each;
using testing::HasSubstr;
using Words = std::vector<std::uint32_t>;

// The body starts on line 9, with the thread's number in the grid in %id and its word of the output at %mine.
// That word ends up as %r0.
constexpr char kKernel[] = R"(.version 7.0
.target sm_70
{functions}
.entry k(.param .u64 out) {{
.reg .b32 %id, %r<4>; .reg .b64 %all, %mine, %rd<2>; .reg .pred %p<2>; .shared .align 4 .b8 tile[512];
mad.lo.u32 %id, %ctaid.y, %nctaid.x, %ctaid.x; mul.lo.u32 %r1, %ntid.x, %ntid.y;
mad.lo.u32 %r2, %tid.y, %ntid.x, %tid.x; mad.lo.u32 %id, %id, %r1, %r2; mov.u32 %r0, 0;
ld.param.u64 %all, [out]; mad.wide.u32 %mine, %id, 4, %all;
{body}
st.global.u32 [%mine], %r0;
}})";

// Gives 1 + 2 + ... + n, by calling itself.
constexpr char kSum[] =
    ".func (.param .b32 r) sum(.param .b32 n) { .reg .b32 %n, %t; .reg .pred %z; ld.param.b32 %n, [n];"
    "mov.u32 %t, 0; setp.eq.u32 %z, %n, 0; @%z bra end; sub.u32 %t, %n, 1;"
    "{ .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call (b), sum, (a); ld.param.b32 %t, [b]; }"
    "end: add.u32 %t, %t, %n; st.param.b32 [r], %t; ret; }";
constexpr char kCallSum[] =
    "{ .param .b32 a; .param .b32 b; st.param.b32 [a], %id; call (b), sum, (a); ld.param.b32 %r0, [b]; }";

template <typename Rule>
Words words_by(std::uint32_t count, Rule rule) {
  Words words;
  for (std::uint32_t id = 0; id < count; ++id) words.push_back(rule(id));
  return words;
}

MATCHER_P2(IsFault, status, words, "") {
  *result_listener << "status " << static_cast<int>(arg.status()) << ": " << arg.what();
  return arg.status() == status && testing::Value(arg.what(), HasSubstr(words));
}

// Each test runs on every instruction set that this processor has.
class Engine : public testing::TestWithParam<const SimdTarget*>, private KernelHeap {
 protected:
  Words run(const std::string& body, LaunchShape shape = {.block = {64, 1, 1}}) {
    const Operations operations(*GetParam());
    const std::string text = fmt::format(kKernel, fmt::arg("functions", functions), fmt::arg("body", body));
    const Program program(ptx::parse_module(text), operations,
                          [this](std::uint64_t bytes) { return allocate(bytes); });
    Words words(std::size_t{shape.grid[0]} * shape.grid[1] * shape.block[0] * shape.block[1]);
    const Region out = allocate(4 * words.size());
    std::string printed;
    run_kernel({.program = program,
                .kernel = program.function(program.headings().size() - 1),
                .shape = shape,
                .arguments = std::as_bytes(std::span(&out.address, 1)),
                .memory = memory,
                .heap = *this,
                .stop = stop,
                .call_depth = call_depth},
               printed);
    std::memcpy(words.data(), out.memory.get(), out.bytes);
    return words;
  }

  DeviceError fault_of(const std::string& body, LaunchShape shape = {.block = {64, 1, 1}}) {
    try {
      run(body, shape);
    } catch (const DeviceError& fault) {
      return fault;
    }
    return {Status::kSuccess, "it ran to its end"};
  }

  Region allocate(std::uint64_t bytes) {
    const auto owner = std::make_shared<std::vector<std::byte>>(bytes);
    const std::shared_ptr<std::byte> start(owner, owner->data());
    return {memory.add(start, bytes), bytes, start};
  }

  AddressSpace memory;
  std::string functions;
  std::atomic<bool> stop = false;
  std::uint32_t call_depth = kMaxCallDepth;

 private:
  std::uint64_t heap_allocate(std::uint64_t) override { return 0; }
  bool heap_free(std::uint64_t) override { return false; }
};

INSTANTIATE_TEST_SUITE_P(On, Engine, testing::ValuesIn(simd_targets()),
                         [](const auto& target) { return std::string(target.param->name); });

TEST_P(Engine, EveryThreadOfAGridRunsOnceThoughItsLastWarpIsPartial) {
  EXPECT_EQ(run("atom.global.add.u32 %r0, [%mine], 1; add.u32 %r0, %r0, %id;", {{3, 2, 1}, {7, 5, 1}}),
            words_by(210, [](auto id) { return id; }));
}

TEST_P(Engine, LanesThatLeaveALoopAtDifferentTimesKeepTheirOwnValues) {
  EXPECT_EQ(run("mov.u32 %r1, 0; again: setp.ge.u32 %p0, %r1, %id; @%p0 bra done;"
                "add.u32 %r1, %r1, 1; add.u32 %r0, %r0, %r1; bra again; done:"),
            words_by(64, [](auto id) { return id * (id + 1) / 2; }));
}

TEST_P(Engine, ABarrierShowsEachWarpWhatTheOthersStored) {
  EXPECT_EQ(run("mov.u32 %r1, tile; mad.lo.u32 %r2, %id, 4, %r1; st.shared.u32 [%r2], %id; bar.sync 0;"
                "xor.b32 %r2, %id, 127; mad.lo.u32 %r2, %r2, 4, %r1; ld.shared.u32 %r0, [%r2];",
                {.block = {128, 1, 1}}),
            words_by(128, [](auto id) { return 127 - id; }));
}

TEST_P(Engine, EachBlockHasSharedMemoryOfItsOwn) {
  EXPECT_THAT(run("st.shared.u32 [tile], 0; bar.sync 0; atom.shared.add.u32 %r1, [tile], 1; bar.sync 0;"
                  "ld.shared.u32 %r0, [tile];",
                  {{9, 1, 1}, {40, 1, 1}}),
              Each(40));
}

TEST_P(Engine, AnAtomicAddGivesEachThreadOfAllBlocksADifferentTicket) {
  functions = ".global .u32 next;";
  Words tickets = run("atom.global.add.u32 %r0, [next], 1;", {{16, 1, 1}, {96, 1, 1}});
  std::ranges::sort(tickets);
  EXPECT_EQ(tickets, words_by(16 * 96, [](auto id) { return id; }));
}

TEST_P(Engine, ShufflesAndVotesStayWithinAWarp) {
  EXPECT_EQ(run("shfl.sync.down.b32 %r0, %id, 4, 31, -1;"),
            words_by(64, [](auto id) { return id % 32 < 28 ? id + 4 : id; }));
  EXPECT_EQ(run("setp.lt.u32 %p0, %id, 35; vote.sync.ballot.b32 %r0, %p0, -1;"),
            words_by(64, [](auto id) { return id < 32 ? UINT32_MAX : 0b111U; }));
}

TEST_P(Engine, AThreadThatSpinsLetsTheOneThatItWaitsForRun) {
  functions = ".global .u32 flag;";
  EXPECT_THAT(run("setp.eq.u32 %p0, %id, 63; @%p0 st.volatile.global.u32 [flag], 5;"
                  "spin: ld.volatile.global.u32 %r0, [flag]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;"),
              Each(5));
}

TEST_P(Engine, LanesRecurseToDifferentDepthsUpToTheLimit) {
  functions = kSum;
  EXPECT_EQ(run(kCallSum), words_by(64, [](auto id) { return id * (id + 1) / 2; }));
  call_depth = 20;
  EXPECT_THAT(fault_of(kCallSum), IsFault(Status::kStackOverflow, "stack overflow"));
}

TEST_P(Engine, AnOverrunOfOneWordNamesTheThreadThatMadeIt) {
  const DeviceError fault = fault_of("ld.global.u32 %r0, [%mine+4];");
  EXPECT_THAT(fault, IsFault(Status::kIllegalAddress, "thread (63,0,0)"));
  EXPECT_THAT(fault.what(), HasSubstr("past the end"));
  EXPECT_THAT(fault_of("ld.shared.u32 %r0, [tile+512];"), IsFault(Status::kIllegalAddress, "tile"));
}

TEST_P(Engine, ALaneThatIsSwitchedOffTouchesNoMemory) {
  EXPECT_THAT(run("setp.lt.u32 %p0, %id, 63; @%p0 st.global.u32 [%mine+4], 0;"), Each(0));
}

TEST_P(Engine, AMisalignedAddressIsAFault) {
  EXPECT_THAT(fault_of("ld.global.u32 %r0, [%all+2];"), IsFault(Status::kMisalignedAddress, "misaligned"));
}

TEST_P(Engine, FreedMemoryIsAFaultThatSaysSo) {
  const std::uint64_t stale = allocate(64).address;
  const std::string load = fmt::format("mov.u64 %rd0, {}; ld.global.u32 %r0, [%rd0];", stale);
  EXPECT_THAT(run(load), Each(0));
  ASSERT_TRUE(memory.remove(stale));
  EXPECT_THAT(fault_of(load), IsFault(Status::kIllegalAddress, "freed"));
}

TEST_P(Engine, WarpsThatWaitAtDifferentBarriersAreAFaultAndNotAHang) {
  EXPECT_THAT(
      fault_of("setp.lt.u32 %p0, %id, 32; @%p0 bra other; bar.sync 1; bra on; other: bar.sync 2; on:"),
      IsFault(Status::kLaunchFailure, "a barrier cannot complete"));
}

TEST_P(Engine, AnEndlessKernelEndsWhenToldToStop) {
  stop = true;
  EXPECT_EQ(fault_of("again: bra again;").status(), Status::kLaunchFailure);
}

TEST(LaunchShape, IsRefusedJustPastEachLimitWithCudasError) {
  const auto status_of = [](const LaunchShape& shape, std::uint64_t bound = kMaxThreadsPerBlock) {
    try {
      check_shape(shape, 1024, bound);
      return Status::kSuccess;
    } catch (const DeviceError& refusal) {
      return refusal.status();
    }
  };
  EXPECT_EQ(status_of({kMaxGrid, {16, 1, 64}, kMaxSharedBytes - 1024}), Status::kSuccess);
  EXPECT_EQ(status_of({.block = {33, 32, 1}}), Status::kInvalidConfiguration);
  EXPECT_EQ(status_of({.block = {1, 1, 65}}), Status::kInvalidConfiguration);
  EXPECT_EQ(status_of({.grid = {1, 65536, 1}}), Status::kInvalidConfiguration);
  EXPECT_EQ(status_of({.grid = {0, 1, 1}}), Status::kInvalidConfiguration);
  EXPECT_EQ(status_of({.dynamic_shared_bytes = kMaxSharedBytes - 1023}), Status::kInvalidValue);
  EXPECT_EQ(status_of({.block = {129, 1, 1}}, 128), Status::kLaunchOutOfResources);
}

}  // namespace
}  // namespace cnuas::gpu
