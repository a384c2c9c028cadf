__device__ int square(int number);

__global__ void add_square(int* sum) { atomicAdd(sum, square(threadIdx.x)); }

void add_squares(int count, int* sum) { add_square<<<1, count>>>(sum); }
