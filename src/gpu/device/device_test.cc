// PTX written by hand: the forms that clang seldom emits, and text that is wrong.
#include <gmock/gmock.h>

#include <set>

#include "base/random.h"
#include "base/text_file.h"
#include "gpu/device/context.h"
#include "gpu/engine/lowering.h"

namespace cnuas::gpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The body starts on line 7, and leaves its result in %r0.
std::string kernel_with(const std::string& body) {
  return ".version 7.0\n.target sm_70\n.entry k(.param .u64 out) {\n"
         ".reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .b16 %h<4>; .reg .pred %p<3>;\n"
         ".shared .align 4 .b8 tile[256];\n"
         "mov.u32 %r1, %tid.x;\n" +
         body +
         "\nld.param.u64 %rd0, [out]; mad.wide.u32 %rd0, %tid.x, 4, %rd0; st.global.u32 [%rd0], %r0; }";
}

std::vector<std::uint32_t> run(const std::string& ptx, const SimdTarget& target = chosen_simd_target(),
                               std::chrono::nanoseconds time_limit = std::chrono::milliseconds(200)) {
  Context device(make_arena(1 << 20), kGlobalBase, target);
  std::vector<std::uint32_t> results(64);
  const std::uint64_t out = device.allocate(results.size() * 4);
  std::string printed;
  device.launch({.module = device.load({{ptx}}).id, .shape = {.block = {64, 1, 1}}, .time_limit = time_limit},
                std::as_bytes(std::span(&out, 1)), printed);
  device.read(std::as_writable_bytes(std::span(results)), out);
  return results;
}

TEST(Ptx, RareFormsGiveWhatTheSpecificationSays) {
  const std::pair<const char*, std::uint32_t> cases[] = {
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x96;", 0x96},
      {"prmt.b32 %r0, 0x80FF017F, 0, 0xB8A1;", 0xFF00FF01},
      {"bfe.s32 %r0, 0xF00, 8, 4;", 0xFFFFFFFF},
      {"bfi.b32 %r0, 0xFF, 0, 30, 8;", 0xC0000000},
      {"bfind.s32 %r0, -5;", 2},
      {"bfind.u32 %r0, 0;", 0xFFFFFFFF},
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 99;", 0xFFFFFFFF},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"div.u32 %r0, 5, 0;", 0xFFFFFFFF},
      {"add.sat.s32 %r0, 0x7FFFFFFF, 9;", 0x7FFFFFFF},
      {"add.cc.u32 %r2, -1, 1; addc.u32 %r0, 4, 0;", 5},
      {"dp4a.s32.u32 %r0, 0xFF02, 0x0304, 10;", 15},
      {"cvt.sat.u8.s32 %r0, 300;", 255},
      {"cvt.rni.s8.f32 %r0, -1e3;", 0xFFFFFF80},
      {"cvt.rz.f16.f32 %h0, 65519.0; cvt.rp.f16.f32 %h1, 1e-20; mov.b32 %r0, {%h0, %h1};", 0x00017BFF},
      {"mov.b32 %r2, 0x40003C00; add.f16x2 %r0, %r2, %r2;", 0x44004000},
      {"add.ftz.f32 %r0, 0f00000001, 0f00000000;", 0},
      {"set.ltu.u32.f32 %r0, 0f7FC00000, 0.0;", 0xFFFFFFFF},
      {"testp.subnormal.f32 %p0, 0f80000001; selp.u32 %r0, 7, 8, %p0;", 7},
      {"setp.lt.u32 %p0|%p1, %r1, 0; mov.u32 %r0, 1; @%p1 add.u32 %r0, %r0, 1; @!%p1 trap;", 2},
      {"mov.u32 %r2, tile; st.shared.u32 [%r2+8], 9; ld.shared.u32 %r0, [tile+8];", 9},
      {"setp.lt.u32 %p0, %r1, 32; @%p0 bra take; st.shared.u32 [tile], 6; bar.arrive 1, 64; bra on;"
       "take: bar.sync 1, 64; on: ld.shared.u32 %r0, [tile];",
       6},
  };
  for (const SimdTarget* target : simd_targets()) {
    for (const auto& [body, wanted] : cases)
      EXPECT_THAT(run(kernel_with(body), *target), testing::Each(wanted)) << body;
  }
}

TEST(Ptx, WhatCannotRunIsRefusedWithItsLine) {
  const std::pair<std::string, const char*> cases[] = {
      {"tex.1d.v4.f32.s32 %r0, %r1;", "line 7: cannot run 'tex.1d.v4.f32.s32' in k: the device has no such"},
      {"add.odd.u32 %r0, 1, 2;", "line 7: cannot run 'add.odd.u32' in k: the device lacks its modifier .odd"},
      {"add.u32 %r0, 1;", "too few operands"},
      {"add.u32 %r0, %p0, 1;", "mixes a predicate"},
      {"testp.finite.pred %p0, %p1;", "the device lacks it for this type"},
      {"ld.pred %p0, [tile];", "the device lacks it for this type"},
      {"cvt.u32.pred %r0, %p0;", "the device lacks it for this type"},
      {"mov.u32 %r9, 1;", "declared register"},
      {"call elsewhere;", "'elsewhere' is not defined"},
      {"bar.sync 1, 96;", "64 of 96 threads have reached it"},
      {"\n add.u32 %r0, 1 2;", "line 8: expected ';', not '2'"},
      {std::string(100'000, '{') + std::string(100'000, '}'), "may nest 64 deep"},
      {".local .b8 vast[9999999];", "over the limit"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT([&] { run(kernel_with(one.first)); }, ThrowsMessage<DeviceError>(HasSubstr(one.second)));
  }
}

TEST(Ptx, AKernelThatIsOutOfTimeBeforeItStartsNamesNoPlaceInAnEarlierOne) {
  EXPECT_THROW(run(kernel_with("trap;")), DeviceError);
  EXPECT_THAT([] { run(kernel_with(""), chosen_simd_target(), std::chrono::nanoseconds(1)); },
              ThrowsMessage<DeviceError>(testing::StartsWith("kernel k was stopped after")));
}

TEST(Ptx, TheLongestTimeLimitLetsAKernelEnd) {
  EXPECT_THAT(run(kernel_with("mov.u32 %r0, 7;"), chosen_simd_target(), std::chrono::nanoseconds::max()),
              testing::Each(7));
}

TEST(Ptx, DamagedTextRunsOrIsRefusedButNeverCrashes) {
  const std::string sound = kernel_with(
      "mov.u64 %rd1 , tile ; mad.wide.u32 %rd2 , %r1 , 4 , %rd1 ; st.shared.u32 [ %rd2 + 0 ] , %r1 ; "
      "bar.sync 0 ; "
      "ld.v2.u32 { %r2 , %r3 } , [ %rd1 ] ; setp.lt.u32 %p0 , %r1 , 9 ; @ %p0 bra skip ; atom.add.u32 %r0 , "
      "[ %rd1 ] , 1 ; "
      "skip : shfl.sync.bfly.b32 %r0 | %p1 , %r2 , 1 , 31 , -1 ; cvt.rn.f16.u32 %h0 , %r0 ; mov.b64 %rd3 , { "
      "%r0 , %r1 } ; ");
  std::vector<std::string> words;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = sound.find(' ', start);
    words.push_back(sound.substr(start, end - start));
  }
  RandomStream random(1);
  int ran = 0, refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::string> damaged = words;
    damaged[random.below(words.size())] = words[random.below(words.size())];
    std::string text;
    for (const std::string& word : damaged) text += word + " ";
    try {
      ran += !run(text).empty();
    } catch (const DeviceError&) {
      ++refused;
    }
  }
  EXPECT_GT(ran, 100);
  EXPECT_GT(refused, 100);
}

TEST(Ptx, TheDocsListExactlyTheOpcodesThatRun) {
  const std::string page = read_text_file("docs/gpu-coverage.md", 1 << 20);
  const std::size_t start = page.find("## PTX instructions");
  const std::string section = page.substr(start, page.find("\n#", start) - start);
  std::set<std::string_view> listed;
  for (std::size_t row = section.find("\n| `"); row != std::string::npos;
       row = section.find("\n| `", row + 1)) {
    for (std::size_t open = row + 3; open < section.find('|', row + 2);) {
      const std::size_t close = section.find('`', open + 1);
      listed.insert(std::string_view(section).substr(open + 1, close - open - 1));
      open = section.find('`', close + 1);
    }
  }
  EXPECT_THAT(listed, testing::ElementsAreArray(supported_opcodes()));
}

TEST(Extents, FreedNeighboursJoin) {
  Extents extents(1024);
  EXPECT_EQ(extents.take(1), 0U);
  EXPECT_EQ(extents.take(257), 256U);
  EXPECT_EQ(extents.take(256), 768U);
  EXPECT_FALSE(extents.take(1));
  EXPECT_FALSE(extents.give_back(512));
  for (const std::uint64_t offset : {0, 768, 256}) EXPECT_TRUE(extents.give_back(offset));
  EXPECT_EQ(extents.take(1024), 0U);
}

}  // namespace
}  // namespace cnuas::gpu
