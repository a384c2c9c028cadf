// Runs each row of a table over the inputs, and shows the first case in which it departs from the manual.
#pragma once

#include "../expect.h"
#include "manual.h"

struct Row {
  const char* text;
  const char* form;  // the instruction that it should agree with
  Type result;
  std::array<Type, 3> inputs;
};

// `compute` is given a row's index, the cases, and room for their results.
template <size_t kRows, class Compute>
void compare(const Row (&rows)[kRows], const char* where, Compute compute) {
  Case* cases = nullptr;
  Bits* results = nullptr;
  OK(cudaMallocHost(&cases, kCases * sizeof *cases));
  OK(cudaMallocHost(&results, kCases * sizeof *results));
  for (int number = 0; number < static_cast<int>(kRows); ++number) {
    const Row& row = rows[number];
    if (row.form == nullptr) continue;
    if (number == 0 || row.inputs != rows[number - 1].inputs || rows[number - 1].form == nullptr)
      fill_cases(row.inputs, cases);
    compute(number, cases, results);
    if (cudaDeviceSynchronize() != cudaSuccess) return OK(cudaGetLastError());
    const Instruction instruction(row.form, row.result, row.inputs);
    for (int index = 0; index < kCases; ++index) {
      const Case in = cases[index];
      if (instruction.allows(in, results[index])) continue;
      printf("%s %s, as %s, of %llx %llx %llx: %llx, not %llx\n", row.text, where, row.form, in.a, in.b, in.c,
             results[index], instruction.result_for(in));
      ++failures;
      break;
    }
  }
}

template <Bits kRun(int, Case)>
__global__ void run_cases(int number, const Case* cases, Bits* results) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  results[index] = kRun(number, cases[index]);
}
