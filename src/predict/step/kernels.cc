#include "predict/step/kernels.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace cnuas::predict::step {
namespace {

// These describe the kernels and not a GPU. docs/sim-step.md has the measurements that they come from.
constexpr double kTile = 128;          // a multiprocessor makes this square of a product, or two side by side
constexpr double kIdleTileCost = 0.5;  // the power that an idle multiprocessor saves speeds the others up
constexpr double kResultExposed = 0.5;      // of the time to write a product
constexpr double kAttentionRampKeys = 384;  // what the diagonal and the start cost each query
// Below this sum of a key's and a value's size, the softmax keeps the matrix units waiting.
constexpr double kFullHeadWidth = 256;
constexpr double kNarrowHeadCost = 0.4;
constexpr double kAttentionBackward = 2.5;  // five products, to the forward pass's two

}  // namespace

Kernels::Kernels(const System& system, const Job& job)
    : gpu_(system.gpu), compute_(system.compute), flat_tflops_(job.flat_tflops) {
  if (job.layout.precision == Precision::kFp8 && gpu_.fp8_flops == 0)
    throw InputError("{}: the {} has no FP8; give --precision bf16", system.name, gpu_.name);
}

// Every step waits for every GPU, so one straggler costs as much as many.
double Kernels::straggling(std::int64_t gpus) const {
  const double chance_of_any = 1 - std::pow(1 - compute_.straggler_share, static_cast<double>(gpus));
  return flat_tflops_ ? 0 : chance_of_any * compute_.straggler_cost;
}

double Kernels::at_flat_rate(double operations) const {
  return flat_tflops_.value() == 0 ? 0 : operations / (*flat_tflops_ * 1e3);
}

double Kernels::memory_time(double bytes) const {
  return bytes / (gpu_.memory_bandwidth * compute_.memory_efficiency) * kSecond;
}

double Kernels::with_overheads(double time) const {
  return time + static_cast<double>(compute_.kernel_time.count());
}

double Kernels::stream(double bytes) const {
  return flat_tflops_ || bytes == 0 ? 0 : with_overheads(memory_time(bytes));
}

// Tiles run in waves, one on each multiprocessor, and the last wave and the last tiles are rarely full.
double Kernels::product(double rows, double columns, double depth, double count, Precision precision,
                        double result_bytes) const {
  const double results = count * rows * columns;
  if (flat_tflops_) return at_flat_rate(2 * results * depth);
  const double multiprocessors = compute_.multiprocessors;
  const double tiles = count * std::ceil(rows / kTile) * std::ceil(columns / kTile);
  const double covered = std::ceil(tiles / multiprocessors) * multiprocessors * kTile * kTile;
  const bool fp8 = precision == Precision::kFp8;
  const double rate =
      fp8 ? gpu_.fp8_flops * compute_.fp8_efficiency : gpu_.bf16_flops * compute_.bf16_efficiency;
  const double arithmetic = 2 * (results + kIdleTileCost * (covered - results)) * depth / rate * kSecond;
  const double reading = memory_time(count * (rows + columns) * depth * (fp8 ? 1 : kValueBytes));
  const double writing = memory_time(results * result_bytes);
  return with_overheads(std::max(arithmetic + kResultExposed * writing, reading + writing));
}

Kernels::LinearTimes Kernels::linear(const Linear& linear, Precision precision) const {
  if (linear.weights() == 0) return {};
  const double rows = linear.rows;
  // The weight's gradient is added to a sum, which has to be read as well.
  LinearTimes times{
      product(rows, linear.outputs, linear.inputs, linear.count, precision, kValueBytes),
      product(rows, linear.inputs, linear.outputs, linear.count, precision, kValueBytes),
      product(linear.outputs, linear.inputs, rows, linear.count, precision, 2 * kGradientBytes)};
  if (precision == Precision::kFp8) {
    // The input and the gradient are each read, and written in 8 bits both ways round.
    times.forward += stream(linear.count * rows * linear.inputs * (kValueBytes + 2));
    times.input_gradient += stream(linear.count * rows * linear.outputs * (kValueBytes + 2));
  }
  return times;
}

double Kernels::attention(const Attention& attention, bool backward) const {
  if (flat_tflops_) return at_flat_rate(attention.operations() * (backward ? 2 : 1));
  const double width = attention.head_size + attention.value_size;
  const double unmasked = attention.heads * attention.queries * (attention.keys + kAttentionRampKeys) / 2;
  const double operations = 2 * unmasked * (width + kNarrowHeadCost * std::max(0.0, kFullHeadWidth - width));
  return with_overheads(operations * (backward ? kAttentionBackward : 1) /
                        (gpu_.bf16_flops * compute_.attention_efficiency) * kSecond);
}

}  // namespace cnuas::predict::step
