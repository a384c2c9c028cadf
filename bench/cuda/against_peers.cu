// Times each kernel on CnuasGPU and on PoCL, and a product on the matrix unit and on OpenBLAS, in turns.
// It prints "NAME OURS PEER" in seconds, and fails if the two results differ. Its argument is its directory.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <string>

#include "../../examples/cuda/check.h"

#define KERNEL __global__
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads()
#define LOCAL_X threadIdx.x
#define LOCAL_Y threadIdx.y
#define GROUP_X blockIdx.x
#define GLOBAL_X (blockIdx.x * blockDim.x + threadIdx.x)
#define GLOBAL_Y (blockIdx.y * blockDim.y + threadIdx.y)
#include "kernels.h"

const char kOpenClWords[] = R"(
#define KERNEL kernel
#define GLOBAL global
#define SHARED local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_X get_local_id(0)
#define LOCAL_Y get_local_id(1)
#define GROUP_X get_group_id(0)
#define GLOBAL_X get_global_id(0)
#define GLOBAL_Y get_global_id(1)
)";

__global__ void nothing() {}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", what);
  std::exit(1);
}

template <typename Work>
double seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The best of each, which leaves out compiling and first touches.
template <typename Ours, typename Peer>
void race(const char* name, int rounds, Ours ours, Peer peer) {
  double our_best = INFINITY, peer_best = INFINITY;
  while (rounds-- > 0) {
    our_best = std::min(our_best, seconds([&] { ours(), CHECK(cudaDeviceSynchronize()); }));
    peer_best = std::min(peer_best, seconds(peer));
  }
  std::printf("%s %g %g\n", name, our_best, peer_best);
}

void require_same(const float* ours, const std::vector<float>& peers) {
  const auto close = [](float a, float b) { return std::fabs(a - b) <= 1e-4 * (1 + std::fabs(b)); };
  require(std::equal(peers.begin(), peers.end(), to_host(ours, peers.size()).begin(), close),
          "the results differ");
}

cl_device_id find_pocl() {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (cl_uint index = 0; index < count; ++index) {
    char name[256] = "";
    cl_device_id device;
    clGetPlatformInfo(platforms[index], CL_PLATFORM_NAME, sizeof name, name, nullptr);
    if (std::string(name) == "Portable Computing Language" &&
        clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS) {
      return device;
    }
  }
  require(false, "PoCL is not installed");
  return nullptr;
}

int main(int, char** arguments) {
  const size_t side = 2048, count = side * side, bytes = count * sizeof(float);
  auto x = random_values<float>(count, 0, 1), y = random_values<float>(count, 0, 1);
  std::vector<float> out(count);
  float *on_x = to_device(x), *on_y = to_device(y), *on_out = to_device(out);

  const int launches = 20'000;
  nothing<<<1, 32>>>();
  const double total = seconds([&] {
    for (int done = 0; done < launches; ++done) nothing<<<4, 32>>>(), CHECK(cudaDeviceSynchronize());
  });
  std::printf("launch %g 0\n", total / launches);

  const cl_device_id device = find_pocl();
  const cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  const cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  std::ifstream file(std::string(arguments[1]) + "/kernels.h");
  const std::string source = kOpenClWords + std::string(std::istreambuf_iterator<char>(file), {});
  const char* text = source.c_str();
  const cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  require(clBuildProgram(program, 1, &device, "", nullptr, nullptr) == CL_SUCCESS,
          "PoCL cannot build the kernels");
  cl_mem buffers[3];
  for (int index = 0; index < 3; ++index) {
    buffers[index] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes,
                                    (index == 0   ? x
                                     : index == 1 ? y
                                                  : out)
                                        .data(),
                                    nullptr);
  }

  const auto compete = [&](const char* name, auto kernel, int n, dim3 block) {
    const size_t local[2] = {block.x, block.y}, global[2] = {block.y == 1 ? count : n, block.y == 1 ? 1U : n};
    const cl_kernel peer = clCreateKernel(program, name, nullptr);
    for (int index = 0; index < 3; ++index) clSetKernelArg(peer, index, sizeof(cl_mem), &buffers[index]);
    clSetKernelArg(peer, 3, sizeof n, &n);
    race(
        name, 10,
        [&] { kernel<<<dim3(global[0] / block.x, global[1] / block.y), block>>>(on_x, on_y, on_out, n); },
        [&] {
          clEnqueueNDRangeKernel(queue, peer, 2, nullptr, global, local, 0, nullptr, nullptr),
              clFinish(queue);
        });
    clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, bytes, out.data(), 0, nullptr, nullptr);
    require_same(on_out, out);
  };
  compete("saxpy", saxpy, side, 256);
  compete("reduction", reduction, side, 256);
  compete("stencil", stencil, side, dim3(16, 16));
  compete("multiply", multiply, 512, dim3(16, 16));

  const float one = 1, zero = 0;
  cublasHandle_t blas;
  cublasCreate(&blas);
  race((std::string("sgemm/") + openblas_get_corename()).c_str(), 5,
       [&] {
         cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, on_x, side, on_y, side, &zero,
                     on_out, side);
       },
       [&] {
         cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, x.data(), side, y.data(),
                     side, 0, out.data(), side);
       });
  require_same(on_out, out);
}
