// PTX's conversions and arithmetic give, bit for bit, what the manual says. On a real card they need sm_90.
#include "compare.h"

// clang-format off
#define ONE(form, R, A) ROW(true, form, " %0, %1", R, A, none, none)
#define TWO(form, R, A, B) ROW(true, form, " %0, %1, %2", R, A, B, none)
#define THREE(form, R, A, B, C) ROW(true, form, " %0, %1, %2, %3", R, A, B, C)
#define UNARY(form, T) ONE(form "." #T, T, T)
#define BINARY(form, T) TWO(form "." #T, T, T, T)
#define TERNARY(form, T) THREE(form "." #T, T, T, T, T)
#define CVT(modifiers, R, A) ONE("cvt" modifiers "." #R "." #A, R, A)

#define EACH_INTEGER(X) X(u8) X(s8) X(u16) X(s16) X(u32) X(s32) X(u64) X(s64)
#define ROUNDED(X, before, after, ...) X(before ".rn" after, __VA_ARGS__) X(before ".rz" after, __VA_ARGS__) \
                                       X(before ".rm" after, __VA_ARGS__) X(before ".rp" after, __VA_ARGS__)

#define INTEGER_PAIR(R, A) CVT("", R, A) ROW(may_saturate(R, A), "cvt.sat." #R "." #A, " %0, %1", R, A, none, none)
#define FROM_INTEGER(A)                                                                                      \
  INTEGER_PAIR(u8, A) INTEGER_PAIR(s8, A) INTEGER_PAIR(u16, A) INTEGER_PAIR(s16, A)                          \
  INTEGER_PAIR(u32, A) INTEGER_PAIR(s32, A) INTEGER_PAIR(u64, A) INTEGER_PAIR(s64, A)                        \
  ROUNDED(CVT, "", "", f16, A) ROUNDED(CVT, "", "", bf16, A) ROUNDED(CVT, "", "", f32, A)                    \
  ROUNDED(CVT, "", "", f64, A) CVT(".rn.sat", f16, A) CVT(".rn.ftz.sat", f32, A) CVT(".rn.sat", f64, A)
#define TO_INTEGER(R)                                                                                        \
  ROUNDED(CVT, "", "i", R, f16) ROUNDED(CVT, "", "i", R, bf16) ROUNDED(CVT, "", "i", R, f64)                 \
  ROUNDED(CVT, "", "i", R, f32) ROUNDED(CVT, "", "i.ftz", R, f32) CVT(".rzi.sat", R, f32)
#define NARROWED(way, R)                                                                                     \
  CVT(way ".relu", R, f32) CVT(way ".satfinite", R, f32) CVT(way ".relu.satfinite", R, f32)                  \
  TWO("cvt" way "." #R "x2.f32", R##x2, f32, f32) TWO("cvt" way ".relu.satfinite." #R "x2.f32", R##x2, f32, f32)
#define BETWEEN_FLOATS                                                                                       \
  ROUNDED(CVT, "", "", f16, f64) ROUNDED(CVT, "", "", bf16, f64) ROUNDED(CVT, "", "", f32, f64)              \
  ROUNDED(CVT, "", ".ftz", f32, f64) ROUNDED(CVT, "", ".sat", f32, f64) ROUNDED(CVT, "", "i", f64, f64)      \
  CVT(".rn.sat", f16, f64) CVT(".sat", f64, f64)                                                             \
  ROUNDED(CVT, "", "", f16, f32) ROUNDED(CVT, "", "", bf16, f32) ROUNDED(CVT, "", ".sat", f16, f32)          \
  ROUNDED(CVT, "", "i", f32, f32) ROUNDED(CVT, "", "i.ftz", f32, f32) ROUNDED(CVT, "", "i.sat", f32, f32)    \
  CVT(".rn.ftz", f16, f32) CVT(".ftz", f32, f32) CVT(".sat", f32, f32) CVT("", f64, f32) CVT(".ftz", f64, f32) \
  ONE("cvt.rna.tf32.f32", f32, f32) ONE("cvt.rna.satfinite.tf32.f32", f32, f32)                              \
  ONE("cvt.rn.tf32.f32", f32, f32) ONE("cvt.rz.relu.tf32.f32", f32, f32)                                     \
  NARROWED(".rn", f16) NARROWED(".rz", f16) NARROWED(".rn", bf16) NARROWED(".rz", bf16)                      \
  TWO("cvt.rn.satfinite.e4m3x2.f32", u16, f32, f32) TWO("cvt.rn.satfinite.relu.e5m2x2.f32", u16, f32, f32)   \
  ROUNDED(CVT, "", "i", f16, f16) ROUNDED(CVT, "", "", bf16, f16) CVT("", f32, f16) CVT(".sat", f32, f16)    \
  CVT("", f64, f16) ROUNDED(CVT, "", "i", bf16, bf16) ROUNDED(CVT, "", "", f16, bf16) CVT("", f32, bf16)     \
  CVT(".ftz", f32, bf16) CVT("", f64, bf16)                                                                  \
  TWO("cvt.pack.sat.u16.s32", u32, s32, s32) TWO("cvt.pack.sat.s16.s32", u32, s32, s32)                      \
  THREE("cvt.pack.sat.u8.s32.b32", u32, s32, s32, u32) THREE("cvt.pack.sat.s4.s32.b32", u32, s32, s32, u32)

#define TEST(relation, T) ROW(true, "setp." relation "." #T, " p, %1, %2; selp.u32 %0, 1, 0, p", truth, T, T, none)
#define RELATIONS(T) TEST("eq", T) TEST("ne", T) TEST("lt", T) TEST("le", T) TEST("gt", T) TEST("ge", T) TEST("num", T) \
  TEST("equ", T) TEST("neu", T) TEST("ltu", T) TEST("leu", T) TEST("gtu", T) TEST("geu", T) TEST("nan", T)
#define EXTREMES(more, T) BINARY("min" more, T) BINARY("max" more, T)
#define SIGNS(more, T) UNARY("abs" more, T) UNARY("neg" more, T)
#define SUMS(more, T) ROUNDED(BINARY, "add", more, T) ROUNDED(BINARY, "sub", more, T)                        \
  ROUNDED(BINARY, "mul", more, T) ROUNDED(TERNARY, "fma", more, T)
#define WIDE(more, T) SUMS(more, T) ROUNDED(BINARY, "div", more, T) EXTREMES(more, T)                        \
  ROUNDED(UNARY, "rcp", more, T) ROUNDED(UNARY, "sqrt", more, T) SIGNS(more, T)
#define NEAREST_SUMS(more, T) BINARY("add.rn" more, T) BINARY("sub.rn" more, T) BINARY("mul.rn" more, T) TERNARY("fma.rn" more, T)
#define SMALL(T) NEAREST_SUMS("", T) TERNARY("fma.rn.relu", T) EXTREMES("", T) EXTREMES(".NaN", T)           \
  EXTREMES(".xorsign.abs", T) SIGNS("", T)
#define HALF(T) SMALL(T) NEAREST_SUMS(".ftz", T) NEAREST_SUMS(".sat", T) EXTREMES(".ftz", T) SIGNS(".ftz", T)
#define FLOAT_ARITHMETIC                                                                                     \
  WIDE("", f64) WIDE("", f32) WIDE(".ftz", f32) SUMS(".sat", f32) EXTREMES(".NaN", f32)                      \
  EXTREMES(".NaN.xorsign.abs", f32) HALF(f16) HALF(f16x2) SMALL(bf16) SMALL(bf16x2)                          \
  RELATIONS(f16) RELATIONS(bf16) RELATIONS(f32) RELATIONS(f64) TEST("eq.ftz", f16) TEST("lt.ftz", f32)

#define INTEGERS(T) BINARY("add", T) BINARY("mul.lo", T) BINARY("mul.hi", T) BINARY("div", T) BINARY("rem", T) \
  EXTREMES("", T) TERNARY("mad.hi", T) TWO("shr." #T, T, T, count)
#define OF_WIDTH(n) INTEGERS(u##n) INTEGERS(s##n) SIGNS("", s##n) TWO("shl.b" #n, u##n, u##n, count)
#define FIELDS(mode)                                                                                         \
  THREE("shf.l" mode ".b32", u32, u32, u32, count) THREE("shf.r" mode ".b32", u32, u32, u32, count)          \
  TWO("bmsk" mode ".b32", u32, count, count) TWO("szext" mode ".u32", u32, u32, count) TWO("szext" mode ".s32", s32, s32, count)
#define PERMUTE(mode) THREE("prmt.b32" mode, u32, u32, u32, u32)
#define DOTS(A, B) THREE("dp4a." #A "." #B, u32, A, B, u32) THREE("dp2a.lo." #A "." #B, u32, A, B, u32)      \
  THREE("dp2a.hi." #A "." #B, u32, A, B, u32)
#define INTEGER_ARITHMETIC                                                                                   \
  OF_WIDTH(16) OF_WIDTH(32) OF_WIDTH(64) BINARY("add.sat", s32) BINARY("sub.sat", s32)                       \
  TERNARY("mad.hi.sat", s32) FIELDS(".clamp") FIELDS(".wrap") PERMUTE("") PERMUTE(".f4e") PERMUTE(".b4e")    \
  PERMUTE(".rc8") PERMUTE(".ecl") PERMUTE(".ecr") PERMUTE(".rc16") DOTS(u32, u32) DOTS(s32, s32) DOTS(s32, u32)

#define ROWS EACH_INTEGER(FROM_INTEGER) EACH_INTEGER(TO_INTEGER) BETWEEN_FLOATS FLOAT_ARITHMETIC INTEGER_ARITHMETIC

// The constraint for each type's register, and a C type of its size.
#define REGISTER_16 "h", unsigned short
#define REGISTER_32 "r", unsigned
#define REGISTER_64 "l", Bits
#define REGISTER_none REGISTER_32
#define REGISTER_truth REGISTER_32
#define REGISTER_count REGISTER_32
#define REGISTER_u8 REGISTER_32
#define REGISTER_s8 REGISTER_32
#define REGISTER_u16 REGISTER_16
#define REGISTER_s16 REGISTER_16
#define REGISTER_f16 REGISTER_16
#define REGISTER_bf16 REGISTER_16
#define REGISTER_u32 REGISTER_32
#define REGISTER_s32 REGISTER_32
#define REGISTER_f32 REGISTER_32
#define REGISTER_f16x2 REGISTER_32
#define REGISTER_bf16x2 REGISTER_32
#define REGISTER_u64 REGISTER_64
#define REGISTER_s64 REGISTER_64
#define REGISTER_f64 REGISTER_64
#define RUN(text, out, Out, first, First, second, Second, third, Third)                                      \
  Out result;                                                                                                \
  asm volatile("{ .reg .pred p; " text "; }" : "=" out(result)                                               \
               : first(static_cast<First>(in.a)), second(static_cast<Second>(in.b)), third(static_cast<Third>(in.c))); \
  return result;
#define EXPAND_AND_RUN(...) RUN(__VA_ARGS__)
// clang-format on

// PTX has .sat only where the result's range lacks some of the source's.
__host__ __device__ constexpr bool may_saturate(Type to, Type from) {
  const bool has_sign = (from - u8) % 2 != 0, keeps_sign = (to - u8) % 2 != 0;
  return (has_sign && !keeps_sign) || (to - u8) / 2 < (from - u8) / 2 + (keeps_sign && !has_sign);
}

__device__ Bits run_instruction(int number, Case in) {
  constexpr int kFirst = __COUNTER__ + 1;
#define ROW(exists, form, operands, R, A, B, C)                                             \
  case __COUNTER__ - kFirst:                                                                \
    if constexpr (exists) {                                                                 \
      EXPAND_AND_RUN(form operands, REGISTER_##R, REGISTER_##A, REGISTER_##B, REGISTER_##C) \
    }                                                                                       \
    break;
  switch (number) { ROWS }
#undef ROW
  return 0;
}

#define ROW(exists, form, operands, R, A, B, C) {"PTX", (exists) ? form : nullptr, R, {A, B, C}},
const Row kRows[] = {ROWS};

int main() {
  compare(kRows, "on the device", [](int number, const Case* cases, Bits* results) {
    run_cases<run_instruction><<<kCases / 256, 256>>>(number, cases, results);
  });
  return verdict();
}
