// Kernels reach another device's memory, and another process's. It needs a blade with two devices.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

__global__ void increase(int* value) { ++*value; }

int* new_value(int value) {
  int* memory = nullptr;
  OK(cudaMalloc(&memory, sizeof value));
  OK(cudaMemcpy(memory, &value, sizeof value, cudaMemcpyHostToDevice));
  return memory;
}

int increased(int* memory) {
  int value = 0;
  increase<<<1, 1>>>(memory);
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

// The importer sees only the other device.
int import(int owner) {
  setenv("CUDA_VISIBLE_DEVICES", "1", 1);
  cudaIpcMemHandle_t handle;
  void *memory = nullptr, *again = nullptr;
  char turn = 0;
  EXPECT(read(owner, &handle, sizeof handle) == sizeof handle);
  OK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
  OK(cudaIpcOpenMemHandle(&again, handle, cudaIpcMemLazyEnablePeerAccess));
  OK(cudaIpcCloseMemHandle(again));
  expect_refusal(cudaFree(memory), cudaErrorInvalidValue);
  EXPECT(again == memory && increased(static_cast<int*>(memory)) == 41);
  EXPECT(write(owner, &turn, 1) == 1 && read(owner, &turn, 1) == 1);
  // The owner has freed it and allocated again, which must not be the same memory.
  EXPECT(increased(static_cast<int*>(memory)) == 43);
  OK(cudaIpcCloseMemHandle(memory));
  expect_refusal(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess),
                 cudaErrorInvalidValue);
  return failures;
}

void share_with_a_process() {
  int ends[2], status = 0;
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  if (fork() == 0) exit(import(ends[1]));
  close(ends[1]);
  int* memory = new_value(40);
  cudaIpcMemHandle_t handle;
  char turn = 0;
  OK(cudaIpcGetMemHandle(&handle, memory));
  EXPECT(write(ends[0], &handle, sizeof handle) == sizeof handle && read(ends[0], &turn, 1) == 1);
  EXPECT(increased(memory) == 42);
  OK(cudaFree(memory));
  memory = new_value(7);
  EXPECT(write(ends[0], &turn, 1) == 1 && wait(&status) > 0 && status == 0);
  EXPECT(increased(memory) == 8);
}

int main() {
  share_with_a_process();

  int* earlier = new_value(1);
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  expect_refusal(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
  OK(cudaSetDevice(0));
  int* later = new_value(10);
  OK(cudaSetDevice(1));
  EXPECT(increased(earlier) == 2 && increased(later) == 11);
  OK(cudaDeviceDisablePeerAccess(0));
  increase<<<1, 1>>>(earlier);
  expect_refusal(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  OK(cudaSetDevice(0));
  return verdict();
}
