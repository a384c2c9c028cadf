// How long a GPU takes for each kernel, by its shape. Times are in nanoseconds.
#pragma once

#include "predict/step/blocks.h"
#include "predict/system/system.h"

namespace cnuas::predict::step {

class Kernels {
 public:
  struct LinearTimes {
    double forward = 0;
    double input_gradient = 0;
    double weight_gradient = 0;
  };

  // Throws InputError if the GPU lacks the job's precision.
  Kernels(const System& system, const Job& job);

  LinearTimes linear(const Linear& linear, Precision precision) const;
  double attention(const Attention& attention, bool backward) const;
  double stream(double bytes) const;

  // How much longer compute takes while a collective runs beside it, as a share.
  double overlap_cost() const { return flat_tflops_ ? 0 : compute_.overlap_cost; }
  // What a job of so many GPUs can expect to wait for its slowest one, as a share of its compute.
  double straggling(std::int64_t gpus) const;
  double layer_launch_time() const {
    return flat_tflops_ ? 0 : static_cast<double>(compute_.layer_launch_time.count());
  }

 private:
  double product(double rows, double columns, double depth, double count, Precision precision,
                 double result_bytes) const;
  double at_flat_rate(double operations) const;
  double memory_time(double bytes) const;
  double with_overheads(double time) const;

  System::Gpu gpu_;
  System::Compute compute_;
  std::optional<double> flat_tflops_;
};

}  // namespace cnuas::predict::step
