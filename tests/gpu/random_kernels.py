"""Writes a program whose seeded random functions run both on the device and on the host, and compares them.

Every expression has defined behaviour in C++, so the two must agree bit for bit (any NaN equals any other).
"""

import random

INTEGERS = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"]
FLOATS = ["_Float16", "float", "double"]
TYPES = INTEGERS + FLOATS

PROLOGUE = r"""
#include <cstdint>
#include <vector>
#define BOTH __host__ __device__ inline
template <class T> BOTH T divide(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b); }
template <class T> BOTH T modulo(T a, T b) { return b == 0 || b == T(-1) ? a : T(a % b); }
template <class T> BOTH T rotate(T a, unsigned n) {
  return a << n % (sizeof a * 8) | a >> -n % (sizeof a * 8);
}
template <class T, class F> BOTH T to_integer(F a) {
  const double top = double(1ULL << (sizeof(T) * 8 - 1));
  return double(a) > (T(-1) < 0 ? -top : -1) && double(a) < top ? T(a) : T(3);
}
BOTH uint64_t bits(double a) { return a != a ? 1 : __builtin_bit_cast(uint64_t, a); }
"""

EPILOGUE = r"""
int main() {
  const int threads = 300;
  uint64_t *inputs, *results, state = 1;
  cudaMallocManaged(&inputs, (threads + 16) * 8);
  cudaMallocManaged(&results, threads * 8);
  const uint64_t edges[] = {0, 1, ~0ULL, 1ULL << 63, 1ULL << 31, 0x7FFFFFFF, 0x8000, 0x80};
  for (int i = 0; i < threads + 16; ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    inputs[i] = state >> 62 == 0 ? edges[state >> 40 & 7]
                                 : int64_t(state ^ state << 29) >> (state >> 20 & 63);
  }
  int same = 0;
  for (const Case& one : cases) {
    one.kernel<<<3, threads / 3>>>(inputs, results);
    if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
    for (int t = 0; t < threads; ++t) {
      if (results[t] != one.on_host(inputs + t)) return printf("f%d, thread %d\n", int(&one - cases), t), 1;
      ++same;
    }
  }
  printf("%d results agree\n", same);
}
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.loops = 0

    def leaf(self, kind):
        if self.random.random() < 0.8:
            return f"v{TYPES.index(kind)}"
        numbers = [1, 3, -7, 10, 255, 4096, -65537] if kind in INTEGERS else [0.1, -2.5, 3e4]
        return f"{kind}({self.pick(numbers)})"

    def condition(self, depth):
        kind = self.pick(TYPES)
        test = (f"({self.value(kind, depth)} {self.pick(['<', '<=', '==', '!=', '>', '>='])} "
                f"{self.value(kind, depth)})")
        other = f"(v5 >> {self.random.randrange(8)} & 1)"
        return self.pick([test, f"!{test}", f"({test} && {other})", f"({test} != bool{other})"])

    def converted(self, kind, depth):
        # The host narrows to a half by way of a float, which would round twice.
        source = self.pick(["float", "int16_t", "uint8_t"] if kind == "_Float16" else TYPES)
        if source in FLOATS and kind in INTEGERS:
            return f"to_integer<{kind}>({self.value(source, depth)})"
        return self.value(source, depth)

    def integer_forms(self, kind):
        wide = "uint64_t" if "64" in kind else "uint32_t"
        forms = [f"{wide}(A) {operator} {wide}(B)" for operator in "+-*&|^"]
        return forms + [f"{wide}(A) << (B & {7 if '8' in kind else 31})", "A >> (B & 15)", "~A",
                        "divide(A, B)", "modulo(A, B)", "A / 7", "A % 10", f"rotate({wide}(A), B)",
                        "A >> 3 & 0x3F",
                        "__builtin_popcountll(A)", f"__builtin_clzll({wide}(A) | 1)", "__builtin_bswap32(A)",
                        "__builtin_bitreverse32(A)", "__builtin_elementwise_min(A, B)",
                        "__builtin_elementwise_max(A, B)", "__int128(A) * int64_t(B) >> 64",
                        "int64_t(int32_t(A)) * int32_t(B) >> 32"]

    def float_forms(self, kind):
        forms = ["A + B", "A - B", "A * B", "-A"]
        if kind == "_Float16":
            return forms
        suffix = "f" if kind == "float" else ""
        return forms + ["A / B", f"fma{suffix}(A, B, A)", f"fmin{suffix}(A, B) + 0",
                        f"fmax{suffix}(A, B) + 0",
                        f"sqrt{suffix}(fabs{suffix}(A))", f"copysign{suffix}(A, int8_t(v0))",
                        *(f"{name}{suffix}(A)" for name in ("floor", "ceil", "trunc", "rint", "round"))]

    def value(self, kind, depth):
        if depth == 0:
            return self.leaf(kind)
        choice = self.random.random()
        if choice < 0.25:
            return f"{kind}({self.converted(kind, depth - 1)})"
        form = "C ? A : B" if choice < 0.35 else self.pick(
            self.integer_forms(kind) if kind in INTEGERS else self.float_forms(kind))
        parts = {"A": lambda: self.value(kind, depth - 1), "B": lambda: self.value(kind, depth - 1),
                 "C": lambda: self.condition(depth - 1)}
        return f"{kind}({''.join(parts[letter]() if letter in parts else letter for letter in form)})"

    def block(self, depth, in_loop):
        count = self.random.randint(1, 3)
        return "{\n" + "".join(self.statement(depth, in_loop) for _ in range(count)) + "}\n"

    def statement(self, depth, in_loop):
        choice = self.random.random() if depth > 0 else self.random.uniform(0.45, 1)
        if choice < 0.2:
            return f"if {self.condition(1).join('()')} {self.block(depth - 1, in_loop)}" \
                   f"else {self.block(depth - 1, in_loop)}"
        if choice < 0.35:
            self.loops += 1
            i = f"i{self.loops}"
            start = self.value("uint8_t", 1)
            return f"for (int {i} = {start} % 6; {i} > 0; --{i}) {self.block(depth - 1, True)}"
        if choice < 0.45:
            cases = "".join(f"case {n}: {self.block(depth - 1, in_loop)}{self.pick(['', 'break;'])}"
                            for n in range(3))
            return f"switch ({self.value('uint16_t', 1)} % 4) {{ {cases} }}\n"
        if choice < 0.52:
            leave = self.pick(["break", "continue"]) if in_loop else "return hash"
            return f"if ({self.condition(1)} && v7 % 3 == 0) {leave};\n"
        if choice < 0.6:
            return f"own[v1 % 8] = {self.value('int16_t', 2)}; v6 ^= own[v3 % 8];\n"
        kind = self.pick(TYPES)
        name = f"v{TYPES.index(kind)}"
        folded = f"bits({name})" if kind in FLOATS else name
        return f"{name} = {self.value(kind, 3)}; hash = hash * 31 + {folded};\n"

    def function(self, number):
        start = "".join(f"{kind} v{index} = {kind}(in[{index}]);\n" for index, kind in enumerate(INTEGERS))
        start += "_Float16 v8 = float(int16_t(in[8])) / 64;\n"
        start += "float v9 = __builtin_bit_cast(float, uint32_t(in[9]));\n"
        start += "double v10 = int64_t(in[10]) / 8.0; int16_t own[8] = {}; uint64_t hash = 0;\n"
        body = "".join(self.statement(2, False) for _ in range(8))
        return (f"BOTH uint64_t f{number}(const uint64_t* in) {{\n{start}{body}return hash ^ v6;\n}}\n"
                f"__global__ void k{number}(const uint64_t* in, uint64_t* out) {{\n"
                f"  const int t = blockIdx.x * blockDim.x + threadIdx.x;\n"
                f"  out[t] = f{number}(in + t);\n}}\n")


def program(seed, functions):
    writer = Writer(seed)
    cases = ", ".join(f"{{k{number}, f{number}}}" for number in range(functions))
    return (PROLOGUE + "".join(writer.function(number) for number in range(functions))
            + "struct Case { void (*kernel)(const uint64_t*, uint64_t*);\n"
            + "  uint64_t (*on_host)(const uint64_t*); };\n"
            + f"const Case cases[] = {{{cases}}};\n" + EPILOGUE)
