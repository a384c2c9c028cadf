// The driver API is not provided, but many programs that use only the runtime include this.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 11000

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
