// PTX: read, linked and decoded, and then each kernel is run for a moment.
#include "exact_memory.h"
#include "gpu/engine/fault.h"
#include "gpu/engine/launch.h"
#include "gpu/engine/lowering.h"
#include "gpu/engine/operations.h"
#include "target.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace gpu;

class Sandbox final : private KernelHeap {
 public:
  Region allocate(std::uint64_t bytes) {
    std::shared_ptr<std::byte> memory = memory_.allocate(bytes);
    if (!memory) throw DeviceError(Status::kOutOfMemory, "no room");
    return {addresses_.add(memory, bytes), bytes, memory};
  }

  // Every argument points at one buffer. The second warp is a partial one.
  void launch(const Program& program, const Function& kernel) {
    const std::vector<std::uint64_t> pointers(kernel.parameter_bytes / 8 + 1, allocate(1024).address);
    const std::atomic<bool> stop = false;
    std::string printed;
    run_kernel({program,
                kernel,
                {.block = {40, 1, 1}, .dynamic_shared_bytes = 64},
                std::as_bytes(std::span(pointers)).first(kernel.parameter_bytes),
                addresses_,
                *this,
                stop,
                5ms},
               printed);
  }

 private:
  std::uint64_t heap_allocate(std::uint64_t bytes) override {
    return bytes <= 64 ? allocate(bytes).address : 0;
  }
  bool heap_free(std::uint64_t address) override { return addresses_.remove(address); }

  ExactMemory memory_;
  AddressSpace addresses_;
};

void run(Input& input) {
  static const std::vector<Operations> kTargets = [] {
    std::vector<Operations> all;
    for (const SimdTarget* target : simd_targets()) all.emplace_back(*target);
    return all;
  }();
  const Operations& operations = kTargets[input.byte() % kTargets.size()];
  Sandbox sandbox;
  const std::string text(input.rest_as_text());
  std::optional<Program> program;
  succeeds<DeviceError>([&] {
    succeeds<InputError>([&] {
      program.emplace(ptx::parse_module(text), operations,
                      [&](std::uint64_t bytes) { return sandbox.allocate(bytes); });
    });
    for (std::size_t index = 0; program && index < program->headings().size(); ++index) {
      const Function* function = nullptr;
      succeeds<InputError>([&] { function = &program->function(index); });
      if (function != nullptr && function->is_kernel) sandbox.launch(*program, *function);
    }
  });
}

std::string module_with(std::string_view body, std::string_view declarations = "") {
  return fmt::format(
      "0.version 7.0\n.target sm_70\n.address_size 64\n{}\n.visible .entry k(.param .u64 out) {{\n"
      ".reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .b16 %h<4>; .reg .pred %p<3>; .reg .f32 %f<3>; .reg .f64 "
      "%fd<3>;\n"
      "ld.param.u64 %rd0, [out];\nmov.u32 %r1, %tid.x;\nmad.wide.u32 %rd1, %r1, 16, %rd0;\n{}\n"
      "st.global.u32 [%rd1], %r0;\n}}\n",
      declarations, body);
}

std::vector<std::string> make_seeds() {
  return {
      module_with(
          "setp.lt.u32 %p0, %r1, 9;\n@%p0 bra few;\nbar.warp.sync -1;\nbar.sync 1, 64;\nbra on;\nfew:\n"
          "shfl.sync.up.b32 %r0, %r1, 1, 0, 511;\nnanosleep.u32 1;\nbar.warp.sync -1;\nbar.sync 1, "
          "64;\non:\n@%p0 trap;"),
      module_with("{\n.param .b64 a;\n.param .b32 n;\nst.param.b64 [a], %rd0;\ncall __assertfail, (a, a, n, "
                  "a, a);\n}",
                  ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, "
                  ".param .b64 e);"),
      module_with(
          "add.cc.u32 %r2, %r1, -1;\naddc.u32 %r0, %r2, 0;\ndiv.s32 %r0, %r0, %r1;\nmul.hi.s64 %rd2, %rd1, "
          "3;\n"
          "bfe.s32 %r0, %r2, 8, 4;\nbfi.b32 %r0, %r0, 0, 30, 8;\nshl.b32 %r0, %r0, 32;\nabs.s16 %h0, %h1;"),
      module_with("lop3.b32 %r0, %r1, 0xCC, 0xAA, 0x96;\nprmt.b32 %r0, %r0, 0, 0xB8A1;\npopc.b64 %r2, %rd1;\n"
                  "shf.l.wrap.b32 %r0, %r0, %r2, 5;\ndp4a.s32.u32 %r0, %r0, 3, 10;\nvadd4.u32.u32.u32.sat "
                  "%r0, %r0, %r1, %r2;"),
      module_with(
          "cvt.rn.f32.u32 %f0, %r1;\nfma.rz.ftz.f32 %f1, %f0, 0f7FC00000, 1.5;\ncvt.f64.f32 %fd0, %f0;\n"
          "sqrt.rn.f64 %fd1, %fd0;\ncvt.rni.sat.s8.f64 %r0, %fd1;\ncvt.rn.f16.f32 %h0, %f1;\n"
          "mov.b32 %r2, {%h0, %h1};\nadd.f16x2 %r0, %r2, %r2;\ntestp.subnormal.f32 %p0, %f1;"),
      module_with("again:\nadd.u32 %r0, %r0, 1;\nsetp.lt.and.u32 %p0|%p1, %r0, %r1, !%p2;\n@%p0 bra again;\n"
                  "selp.u32 %r2, 7, 8, %p1;\nset.ltu.u32.f32 %r3, %f0, 0.0;\nslct.u32.s32 %r0, %r2, %r3, "
                  "%r1;\n@!%p1 exit;"),
      module_with(
          ".shared .align 16 .b8 tile[256];\n.local .b32 own[4];\nmov.u32 %r2, tile;\nst.shared.u32 [%r2+8], "
          "%r1;\n"
          "bar.sync 0;\nld.shared.v2.u32 {%r2, %r3}, [tile+8];\ncvta.local.u64 %rd2, own;\nst.u32 [%rd2], "
          "%r2;\n"
          "atom.global.cas.b32 %r0, [%rd0], 0, %r1;\nred.add.f32 [%rd1+4], 1.0;\nld.shared.u8 %h0, [more];",
          ".extern .shared .align 4 .b8 more[];"),
      module_with("activemask.b32 %r3;\nshfl.sync.bfly.b32 %r0|%p1, %r1, 1, 31, %r3;\nvote.sync.ballot.b32 "
                  "%r2, %p1, %r3;\n"
                  "match.any.sync.b32 %r2, %r0, %r3;\nredux.sync.add.s32 %r0, %r2, %r3;\nbar.red.popc.u32 "
                  "%r0, 1, %p1;\nbar.warp.sync %r3;"),
      module_with("ld.global.u64 %rd2, [table];\n{\n.param .b32 a;\n.param .b32 r;\nst.param.b32 [a], "
                  "%r1;\ncall.uni (r), f, (a);\n"
                  "shape: .callprototype (.param .b32 _) _ (.param .b32 _);\ncall (r), %rd2, (a), "
                  "shape;\nld.param.b32 %r0, [r];\n}",
                  ".func (.param .b32 y) f(.param .b32 x) {\n.reg .b32 v;\nld.param.b32 v, "
                  "[x];\nst.param.b32 [y], v;\nret;\n}\n"
                  ".global .u64 table[2] = {f, generic(table)+8};\n.const .f32 half = 0.5;"),
      module_with(
          "mov.u64 %rd2, text;\n{\n.param .b64 a;\n.param .b64 b;\n.param .b32 r;\nst.param.b64 [a], %rd2;\n"
          "st.param.b64 [b], %rd0;\n.loc 1 2 3\ncall (r), vprintf, (a, b);\n}",
          ".file 1 \"k.cu\"\n.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n"
          ".global .b8 text[12] = {37, 42, 100, 37, 115, 37, 46, 51, 102, 37, 112};"),
      module_with("{\n.param .b64 a;\n.param .b64 r;\nst.param.b64 [a], 8;\ncall (r), malloc, (a);\ncall "
                  "free, (r);\ncall g;\n}",
                  ".extern .func (.param .b64 r) malloc(.param .b64 a);\n.extern .func free(.param .b64 "
                  "a);\n.extern .func g();") +
          ".version 7.0\n.global .u32 m;\n.managed m, 4096;\n.weak .func g() .maxntid 64, 1, 1 {\nret;\n}\n"};
}

}  // namespace

Target target() {
  Target made{run,
              make_seeds(),
              {"b8",
               "b16",
               "u8",
               "u16",
               "s16",
               "u64",
               "bf16",
               "bf16x2",
               "lo",
               "rm",
               "rp",
               "rzi",
               "approx",
               "relu",
               "NaN",
               "v4",
               "const",
               "inc",
               "exch",
               "up",
               "down",
               "idx",
               "all",
               "arrive",
               "to",
               "eq",
               "nan",
               "shiftamt",
               "clamp",
               "%laneid",
               "%lanemask_lt",
               "%ntid.y",
               "%clock64",
               "%dynamic_smem_size",
               "_",
               "__assertfail",
               "__cnuas_exp.f32"}};
  for (const std::string_view opcode : supported_opcodes()) made.words.emplace_back(opcode);
  return made;
}

}  // namespace cnuas::fuzz
