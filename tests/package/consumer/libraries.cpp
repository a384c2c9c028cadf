#include <cuda_runtime.h>
#include <nccl.h>
#include <shmem.h>
#include <stdio.h>

int main() {
  int devices = 0, version = 0, major = 0, minor = 0;
  cudaGetDeviceCount(&devices);
  ncclGetVersion(&version);
  shmem_info_get_version(&major, &minor);
  printf("%d device, NCCL %d, OpenSHMEM %d.%d\n", devices, version / 100, major, minor);
}
