// No load or store of up to 8 aligned bytes is seen in part, nor are the 8-byte halves of a longer one.
// NCCL's LL protocol puts a value and its flag there. The host and a kernel race for one line of memory, and
// whoever writes makes all the bytes of a word alike.
#include <atomic>
#include <thread>

#include "expect.h"

using Word = unsigned long long;
constexpr Word kEachByte = 0x0101010101010101;
constexpr int kRounds = 200000;

struct Shared {
  alignas(64) volatile Word line[2];
  alignas(64) unsigned torn;
};

__host__ __device__ bool is_torn(Word word) { return word != (word & 0xFF) * kEachByte; }

__global__ void read_line(Shared* shared, int rounds) {
  const volatile Word* line = shared->line;
  unsigned torn = 0, a, b, c, d;
  unsigned short e, f, g, h;
  Word word;
  for (int round = 0; round < rounds; ++round) {
    asm volatile("ld.volatile.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(line));
    torn += a != b || c != d;
    asm volatile("ld.volatile.v2.u32 {%0,%1}, [%2];" : "=r"(a), "=r"(b) : "l"(line));
    torn += a != b;
    asm volatile("ld.volatile.v4.u16 {%0,%1,%2,%3}, [%4];" : "=h"(e), "=h"(f), "=h"(g), "=h"(h) : "l"(line));
    torn += e != f || e != g || e != h;
    asm volatile("ld.volatile.v4.u8 {%0,%1,%2,%3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(line));
    torn += a != b || a != c || a != d;
    asm volatile("ld.volatile.u64 %0, [%1];" : "=l"(word) : "l"(line));
    torn += is_torn(word);
  }
  shared->torn = torn;
}

__global__ void write_line(Shared* shared, int rounds) {
  volatile Word* line = shared->line;
  for (int round = 0; round < rounds; ++round) {
    const unsigned word = (round & 0x7F) * 0x01010101;
    const unsigned short other = ~word;
    asm volatile("st.volatile.v4.u32 [%0], {%1,%1,%1,%1};" ::"l"(line), "r"(word));
    asm volatile("st.volatile.v4.u16 [%0], {%1,%1,%1,%1};" ::"l"(line), "h"(other));
    asm volatile("st.volatile.v2.u32 [%0], {%1,%1};" ::"l"(line), "r"(word + 0x01010101));
  }
}

template <class Step>
void race(void (*kernel)(Shared*, int), Shared* shared, Step step) {
  std::atomic<bool> started{false}, done{false};
  std::thread host([&] {
    for (started = true; !done;) step();
  });
  while (!started) std::this_thread::yield();
  kernel<<<1, 1>>>(shared, kRounds);
  OK(cudaDeviceSynchronize());
  done = true;
  host.join();
}

int main() {
  Shared* shared = nullptr;
  OK(cudaMallocHost(&shared, sizeof *shared));
  shared->line[0] = shared->line[1] = 0;
  unsigned char byte = 0;
  race(read_line, shared, [&] { shared->line[0] = ++byte * kEachByte, shared->line[1] = byte * kEachByte; });
  EXPECT(shared->torn == 0);
  unsigned torn = 0;
  race(write_line, shared, [&] { torn += is_torn(shared->line[0]) + is_torn(shared->line[1]); });
  EXPECT(torn == 0);
  return verdict();
}
