// The benchmark's kernels, in words that CUDA and OpenCL C each define in their own way.
KERNEL void saxpy(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n) {
  const int i = GLOBAL_X;
  if (i < n * n) out[i] = 2.5F * x[i] + y[i];
}

KERNEL void reduction(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n) {
  SHARED float partial[256];
  const int own = LOCAL_X, i = GLOBAL_X;
  partial[own] = i < n * n ? x[i] : 0;
  BARRIER;
  for (int width = 128; width > 0; width /= 2) {
    if (own < width) partial[own] += partial[own + width];
    BARRIER;
  }
  if (own == 0) out[GROUP_X] = partial[0];
}

KERNEL void stencil(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n) {
  const int column = GLOBAL_X, row = GLOBAL_Y, i = row * n + column;
  if (column > 0 && row > 0 && column < n - 1 && row < n - 1) {
    out[i] = 0.6F * x[i] + 0.1F * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

KERNEL void multiply(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n) {
  SHARED float left[16][16];
  SHARED float right[16][16];
  const int across = LOCAL_X, down = LOCAL_Y, column = GLOBAL_X, row = GLOBAL_Y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[down][across] = x[row * n + start + across];
    right[down][across] = y[(start + down) * n + column];
    BARRIER;
    for (int k = 0; k < 16; ++k) sum += left[down][k] * right[k][across];
    BARRIER;
  }
  out[row * n + column] = sum;
}
