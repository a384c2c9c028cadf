// Data-parallel training. Each rank takes its share of one batch, and one all-reduce a step sums the
// gradients, so any number of ranks that divides the batch learns the same weights.
//
//   cnuas-cc train.cu -lnccl -o train && cnuas launch -n 8 -- ./train [STEPS]
#include <nccl.h>

#include "../cuda/check.h"

constexpr int kBatch = 256, kInputs = 32, kHidden = 128;
constexpr float kRate = 0.03F;

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  std::fprintf(stderr, "train: %s\n", ncclGetLastError(nullptr));
  std::exit(1);
}

int from_environment(const char* name, int otherwise) {
  return std::getenv(name) != nullptr ? std::atoi(std::getenv(name)) : otherwise;
}

// In each kernel a block is one row of the result, and a thread one column.
__global__ void hidden_layer(const float* samples, const float* weights, float* hidden) {
  float sum = 0;
  for (int i = 0; i < kInputs; ++i)
    sum += samples[blockIdx.x * kInputs + i] * weights[i * kHidden + threadIdx.x];
  hidden[blockIdx.x * kHidden + threadIdx.x] = tanhf(sum);
}

__global__ void find_errors(const float* hidden, const float* weights, const float* targets, float* errors) {
  float sum = 0;
  for (int j = 0; j < kHidden; ++j) sum += hidden[threadIdx.x * kHidden + j] * weights[j];
  errors[threadIdx.x] = sum - targets[threadIdx.x];
}

// The loss rides along after the gradient.
__global__ void output_gradient(const float* hidden, const float* errors, int share, float* gradient) {
  float sum = 0;
  for (int s = 0; s < share; ++s)
    sum += errors[s] * (threadIdx.x < kHidden ? hidden[s * kHidden + threadIdx.x] : errors[s]);
  gradient[threadIdx.x] = sum / kBatch;
}

__global__ void hidden_gradient(const float* samples, const float* hidden, const float* errors,
                                const float* output_weights, int share, float* gradient) {
  float sum = 0;
  for (int s = 0; s < share; ++s) {
    const float activation = hidden[s * kHidden + threadIdx.x];
    sum += errors[s] * (1 - activation * activation) * samples[s * kInputs + blockIdx.x];
  }
  gradient[blockIdx.x * kHidden + threadIdx.x] = sum * output_weights[threadIdx.x] / kBatch;
}

__global__ void descend(float* weights, const float* gradient) {
  const int at = blockIdx.x * kHidden + threadIdx.x;
  weights[at] -= kRate * gradient[at];
}

int main(int argc, char** argv) {
  const int rank = from_environment("RANK", 0), ranks = from_environment("WORLD_SIZE", 1);
  const int steps = argc > 1 ? std::atoi(argv[1]) : 100, share = kBatch / ranks;
  if (kBatch % ranks != 0 || steps < 1) {
    std::fprintf(stderr, "train: it needs a step or more, and ranks that divide the batch of %d\n", kBatch);
    return 2;
  }
  // Under `cnuas launch`, every rank gets the same id.
  ncclUniqueId id;
  ncclComm_t comm;
  check(ncclGetUniqueId(&id));
  check(ncclCommInitRank(&comm, ranks, id, rank));

  const auto batch = random_values<float>(kBatch * kInputs, -1, 1);
  std::vector<float> answers(kBatch);
  for (int s = 0; s < kBatch; ++s) answers[s] = std::sin(batch[s * kInputs] + batch[s * kInputs + 1]);
  const float* samples = to_device(batch) + rank * share * kInputs;
  const float* targets = to_device(answers) + rank * share;
  float* first_weights = to_device(random_values<float>(kInputs * kHidden, -0.2, 0.2));
  float* second_weights = to_device(random_values<float>(kHidden, -0.2, 0.2));
  const auto zeros = [](int count) { return to_device(std::vector<float>(count)); };
  float *hidden = zeros(share * kHidden), *errors = zeros(share);
  constexpr int kGradients = kInputs * kHidden + kHidden + 1;
  float *first_gradient = zeros(kGradients), *second_gradient = first_gradient + kInputs * kHidden;

  for (int step = 1; step <= steps; ++step) {
    hidden_layer<<<share, kHidden>>>(samples, first_weights, hidden);
    find_errors<<<1, share>>>(hidden, second_weights, targets, errors);
    output_gradient<<<1, kHidden + 1>>>(hidden, errors, share, second_gradient);
    hidden_gradient<<<kInputs, kHidden>>>(samples, hidden, errors, second_weights, share, first_gradient);
    check(ncclAllReduce(first_gradient, first_gradient, kGradients, ncclFloat, ncclSum, comm, 0));
    descend<<<kInputs, kHidden>>>(first_weights, first_gradient);
    descend<<<1, kHidden>>>(second_weights, second_gradient);
    if (rank == 0 && (step == 1 || step == steps || step % 20 == 0))
      std::printf("step %d: loss %.6f\n", step, to_host(second_gradient + kHidden, 1)[0]);
  }
  CHECK(cudaDeviceSynchronize());
  check(ncclCommDestroy(comm));
}
