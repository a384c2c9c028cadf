#include "rdma/wire/crc.h"

#include <isa-l/crc.h>

#include <array>
#include <bit>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace cnuas::rdma {
namespace {

// The two CRCs differ only in polynomial and width, so each is known by the type of its state.
template <typename State>
constexpr State times_x(State reflected) {
  constexpr std::uint32_t kReflectedPolynomial = sizeof(State) == 2 ? 0xD008 : 0xEDB8'8320;
  return static_cast<State>(reflected >> 1 ^ ((reflected & 1) != 0 ? kReflectedPolynomial : 0));
}

// kTables[n][b] is the remainder of byte b followed by n zero bytes.
constexpr auto kTables = [] {
  std::array<std::array<std::uint16_t, 256>, 8> tables{};
  for (std::size_t byte = 0; byte < 256; ++byte) {
    auto remainder = static_cast<std::uint16_t>(byte);
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder);
      table[byte] = remainder;
    }
  }
  return tables;
}();

std::uint16_t advance(std::uint16_t state, const std::uint8_t* next, std::size_t size) {
  for (; size >= 8; next += 8, size -= 8) {
    state = kTables[7][next[0] ^ (state & 0xFF)] ^ kTables[6][next[1] ^ state >> 8] ^ kTables[5][next[2]] ^
            kTables[4][next[3]] ^ kTables[3][next[4]] ^ kTables[2][next[5]] ^ kTables[1][next[6]] ^
            kTables[0][next[7]];
  }
  for (; size > 0; ++next, --size) state = kTables[0][(*next ^ state) & 0xFF] ^ state >> 8;
  return state;
}

std::uint32_t advance(std::uint32_t state, const std::uint8_t* next, std::size_t size) {
  return ~crc32_gzip_refl(~state, next, size);
}

template <typename State>
State advance_plainly(State state, Bytes bytes) {
  return advance(state, bytes.data(), bytes.size());
}

#if defined(__x86_64__)

// Folding: a 16-byte block may be replaced by any that leaves the same remainder. Multiplying its halves by
// the right powers of x moves it `distance` bytes on, where it is added to the block that is there.
struct Fold {
  long long first_half, second_half;
};

template <typename State>
constexpr Fold fold_by(int distance) {
  const auto power_of_x = [](int exponent) {
    constexpr int kBits = 8 * sizeof(State);
    State reflected = State{1} << (kBits - 1);
    // One short, because the carry-less product of two reflected numbers comes out multiplied by x.
    for (int i = 1; i < exponent; ++i) reflected = times_x(reflected);
    return std::bit_cast<long long>(std::uint64_t{reflected} << (64 - kBits));
  };
  return {power_of_x(8 * distance + 64), power_of_x(8 * distance)};
}

template <typename State, int Distance>
[[gnu::target("pclmul"), gnu::always_inline]] inline __m128i fold(__m128i block, __m128i onto) {
  constexpr Fold kBy = fold_by<State>(Distance);
  const __m128i powers = _mm_set_epi64x(kBy.second_half, kBy.first_half);
  return _mm_clmulepi64_si128(block, powers, 0x00) ^ _mm_clmulepi64_si128(block, powers, 0x11) ^ onto;
}

inline __m128i block_at(const std::uint8_t* from) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

template <typename State>
[[gnu::target("pclmul"), gnu::always_inline]] inline State finish(__m128i block, const std::uint8_t* next,
                                                                  const std::uint8_t* end) {
  for (; end - next >= 16; next += 16) block = fold<State, 16>(block, block_at(next));
  const State state = advance(State{0}, reinterpret_cast<const std::uint8_t*>(&block), sizeof block);
  return next == end ? state : advance(state, next, end - next);
}

template <typename State>
[[gnu::target("pclmul")]] State advance_by_pclmul(State state, Bytes bytes) {
  if (bytes.size() < 64) return advance_plainly(state, bytes);
  const std::uint8_t* next = bytes.data();
  const std::uint8_t* const end = next + bytes.size();
  // Four independent chains hide the multiplier's latency.
  __m128i a = block_at(next) ^ _mm_set_epi64x(0, state);
  __m128i b = block_at(next + 16);
  __m128i c = block_at(next + 32);
  __m128i d = block_at(next + 48);
  for (next += 64; end - next >= 64; next += 64) {
    a = fold<State, 64>(a, block_at(next));
    b = fold<State, 64>(b, block_at(next + 16));
    c = fold<State, 64>(c, block_at(next + 32));
    d = fold<State, 64>(d, block_at(next + 48));
  }
  return finish<State>(fold<State, 48>(a, fold<State, 32>(b, fold<State, 16>(c, d))), next, end);
}

template <typename State, int Distance>
[[gnu::target("avx2,vpclmulqdq"), gnu::always_inline]] inline __m256i fold_two(__m256i blocks, __m256i onto) {
  constexpr Fold kBy = fold_by<State>(Distance);
  const __m256i powers = _mm256_set_epi64x(kBy.second_half, kBy.first_half, kBy.second_half, kBy.first_half);
  return _mm256_clmulepi64_epi128(blocks, powers, 0x00) ^ _mm256_clmulepi64_epi128(blocks, powers, 0x11) ^
         onto;
}

[[gnu::target("avx2"), gnu::always_inline]] inline __m256i blocks_at(const std::uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

template <typename State>
[[gnu::target("pclmul,avx2,vpclmulqdq")]] State advance_by_avx2(State state, Bytes bytes) {
  if (bytes.size() < 128) return advance_by_pclmul(state, bytes);
  const std::uint8_t* next = bytes.data();
  const std::uint8_t* const end = next + bytes.size();
  __m256i a = blocks_at(next) ^ _mm256_set_epi64x(0, 0, 0, state);
  __m256i b = blocks_at(next + 32);
  __m256i c = blocks_at(next + 64);
  __m256i d = blocks_at(next + 96);
  for (next += 128; end - next >= 128; next += 128) {
    a = fold_two<State, 128>(a, blocks_at(next));
    b = fold_two<State, 128>(b, blocks_at(next + 32));
    c = fold_two<State, 128>(c, blocks_at(next + 64));
    d = fold_two<State, 128>(d, blocks_at(next + 96));
  }
  const __m256i pair = fold_two<State, 96>(a, fold_two<State, 64>(b, fold_two<State, 32>(c, d)));
  return finish<State>(fold<State, 16>(_mm256_castsi256_si128(pair), _mm256_extracti128_si256(pair, 1)), next,
                       end);
}

template <typename State, int Distance>
[[gnu::target("avx512f,vpclmulqdq"), gnu::always_inline]] inline __m512i fold_four(__m512i blocks,
                                                                                   __m512i onto) {
  constexpr Fold kBy = fold_by<State>(Distance);
  const __m512i powers = _mm512_set4_epi64(kBy.second_half, kBy.first_half, kBy.second_half, kBy.first_half);
  return _mm512_clmulepi64_epi128(blocks, powers, 0x00) ^ _mm512_clmulepi64_epi128(blocks, powers, 0x11) ^
         onto;
}

template <typename State>
[[gnu::target("pclmul,avx512f,vpclmulqdq")]] State advance_by_avx512(State state, Bytes bytes) {
  if (bytes.size() < 256) return advance_by_pclmul(state, bytes);
  const std::uint8_t* next = bytes.data();
  const std::uint8_t* const end = next + bytes.size();
  __m512i a = _mm512_loadu_si512(next) ^ _mm512_set_epi64(0, 0, 0, 0, 0, 0, 0, state);
  __m512i b = _mm512_loadu_si512(next + 64);
  __m512i c = _mm512_loadu_si512(next + 128);
  __m512i d = _mm512_loadu_si512(next + 192);
  for (next += 256; end - next >= 256; next += 256) {
    a = fold_four<State, 256>(a, _mm512_loadu_si512(next));
    b = fold_four<State, 256>(b, _mm512_loadu_si512(next + 64));
    c = fold_four<State, 256>(c, _mm512_loadu_si512(next + 128));
    d = fold_four<State, 256>(d, _mm512_loadu_si512(next + 192));
  }
  __m128i last[4];
  _mm512_storeu_si512(last, fold_four<State, 192>(a, fold_four<State, 128>(b, fold_four<State, 64>(c, d))));
  return finish<State>(fold<State, 48>(last[0], fold<State, 32>(last[1], fold<State, 16>(last[2], last[3]))),
                       next, end);
}

#endif

}  // namespace

template <typename State>
std::vector<CrcMethod<State>> crc_methods() {
  std::vector<CrcMethod<State>> methods{{"plain", advance_plainly<State>}};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("pclmul")) {
    methods.push_back({"pclmul", advance_by_pclmul<State>});
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq")) {
      methods.push_back({"avx2", advance_by_avx2<State>});
      if (__builtin_cpu_supports("avx512f")) methods.push_back({"avx512", advance_by_avx512<State>});
    }
  }
#endif
  return methods;
}

template std::vector<CrcMethod<std::uint16_t>> crc_methods();
template std::vector<CrcMethod<std::uint32_t>> crc_methods();

std::uint32_t crc32(Bytes bytes, std::uint32_t so_far) {
  // ISA-L is as good for headers. For payloads it folds 16 bytes at a time unless it has AVX-512.
  constexpr std::size_t kShortestToFold = 256;
  static const auto fastest = crc_methods<std::uint32_t>().back().advance;
  return ~(bytes.size() < kShortestToFold ? advance_plainly(~so_far, bytes) : fastest(~so_far, bytes));
}

std::uint16_t crc16(Bytes bytes) {
  static const auto fastest = crc_methods<std::uint16_t>().back().advance;
  return fastest(0xFFFF, bytes) ^ 0xFFFF;
}

}  // namespace cnuas::rdma
