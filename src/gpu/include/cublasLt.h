// cuBLASLt's products are not provided. Many programs open a handle in a header that all their files share,
// and then use only kernels and cuBLAS, so the handle is.
#pragma once

#include "cublas_v2.h"

typedef cublasHandle_t cublasLtHandle_t;

static inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return cublasCreate(handle); }
static inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return cublasDestroy(handle); }
