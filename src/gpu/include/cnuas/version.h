// The version of CUDA that Cnuas presents, and the compute capability of its device.
#pragma once

#define __CNUAS_CUDA_MAJOR 12
#define __CNUAS_CUDA_MINOR 0
#define __CNUAS_CAPABILITY 80
