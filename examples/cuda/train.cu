// A network with one hidden layer learns which points lie inside a circle, on the device and on the CPU.
#include "check.h"

constexpr int kSamples = 256, kHidden = 8, kSteps = 500;
constexpr float kRate = 1;
// Each hidden unit has weights for x and y, a bias, and a weight in the output. The output's bias is last.
constexpr int kWeights = 4 * kHidden + 1;

// Gives one sample's loss, and hands each part of its gradient to `add`.
template <typename Add>
__host__ __device__ float backpropagate(const float* weights, float x, float y, Add add) {
  float hidden[kHidden], logit = weights[kWeights - 1];
  for (int j = 0; j < kHidden; ++j) {
    hidden[j] = tanhf(weights[4 * j] * x + weights[4 * j + 1] * y + weights[4 * j + 2]);
    logit += weights[4 * j + 3] * hidden[j];
  }
  const bool inside = x * x + y * y < 0.5F;
  const float belief = 1 / (1 + expf(-logit)), error = (belief - inside) / kSamples;
  for (int j = 0; j < kHidden; ++j) {
    const float inner = error * weights[4 * j + 3] * (1 - hidden[j] * hidden[j]);
    add(4 * j, inner * x), add(4 * j + 1, inner * y), add(4 * j + 2, inner),
        add(4 * j + 3, error * hidden[j]);
  }
  add(kWeights - 1, error);
  return -logf(inside ? belief : 1 - belief) / kSamples;
}

__global__ void find_gradient(const float* weights, const float2* points, float* gradient, float* loss) {
  const float2 point = points[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(loss, backpropagate(weights, point.x, point.y,
                                [=](int i, float part) { atomicAdd(&gradient[i], part); }));
}

__global__ void descend(float* weights, float* gradient) {
  weights[threadIdx.x] -= kRate * gradient[threadIdx.x];
  gradient[threadIdx.x] = 0;
}

int main() {
  const auto points = random_values<float>(2 * kSamples, -1, 1);
  auto weights = random_values<float>(kWeights, -1, 1);
  std::vector<float> losses(kSteps);
  const auto* on_points = reinterpret_cast<const float2*>(to_device(points));
  float *on_weights = to_device(weights), *on_losses = to_device(losses);
  float* on_gradient = to_device(std::vector<float>(kWeights));
  for (int step = 0; step < kSteps; ++step) {
    find_gradient<<<kSamples / 64, 64>>>(on_weights, on_points, on_gradient, on_losses + step);
    descend<<<1, kWeights>>>(on_weights, on_gradient);

    std::vector<float> gradient(kWeights);
    for (int s = 0; s < kSamples; ++s) {
      losses[step] += backpropagate(weights.data(), points[2 * s], points[2 * s + 1],
                                    [&](int i, float part) { gradient[i] += part; });
    }
    for (int i = 0; i < kWeights; ++i) weights[i] -= kRate * gradient[i];
  }
  const auto learnt = to_host(on_losses, kSteps);
  std::printf("train: the loss fell from %.3f to %.3f\n", learnt.front(), learnt.back());
  return compare("train", learnt, losses, 1e-3) | (learnt.back() > learnt.front() / 4);
}
