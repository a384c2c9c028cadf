// OpenSHMEM's inline functions. Each family is written once, and a list of types stamps it out.
// clang-format off
#pragma once

#include <sched.h>
#include <string.h>

#define __SHMEM static inline __attribute__((unused))

// A list calls X(type, name, extra). The first lists hold distinct types, as _Generic needs.
#define __SHMEM_SIGNED(X, e) X(int, int, e) X(long, long, e) X(long long, longlong, e)
#define __SHMEM_UNSIGNED(X, e) X(unsigned, uint, e) X(unsigned long, ulong, e) X(unsigned long long, ulonglong, e)
#define __SHMEM_WORDS(X, e) __SHMEM_SIGNED(X, e) __SHMEM_UNSIGNED(X, e)
#define __SHMEM_SHORTS(X, e) X(short, short, e) X(unsigned short, ushort, e)
#define __SHMEM_CHARS(X, e) X(char, char, e) X(signed char, schar, e) X(unsigned char, uchar, e)
#define __SHMEM_FLOATS(X, e) X(float, float, e) X(double, double, e)
#define __SHMEM_SWAPPED(X, e) __SHMEM_WORDS(X, e) __SHMEM_FLOATS(X, e)
#define __SHMEM_AWAITED(X, e) __SHMEM_WORDS(X, e) __SHMEM_SHORTS(X, e)
#define __SHMEM_INTEGERS(X, e) __SHMEM_AWAITED(X, e) __SHMEM_CHARS(X, e)
#define __SHMEM_REALS(X, e) __SHMEM_INTEGERS(X, e) __SHMEM_FLOATS(X, e) X(long double, longdouble, e)
#define __SHMEM_COMPLEX(X, e) X(float _Complex, complexf, e) X(double _Complex, complexd, e)
#define __SHMEM_NUMBERS(X, e) __SHMEM_REALS(X, e) __SHMEM_COMPLEX(X, e)
#define __SHMEM_WORD_ALIASES(X, e) X(int32_t, int32, e) X(int64_t, int64, e) X(uint32_t, uint32, e) \
  X(uint64_t, uint64, e) X(size_t, size, e) X(ptrdiff_t, ptrdiff, e)
#define __SHMEM_ALIASES(X, e) __SHMEM_WORD_ALIASES(X, e) X(int8_t, int8, e) X(int16_t, int16, e) \
  X(uint8_t, uint8, e) X(uint16_t, uint16, e)

// Defines a function with a context and without. The last argument is its statements.
#define __SHMEM_OPEN(...) __VA_ARGS__
#define __SHMEM_BOTH(result, name, parameters, ...) \
  __SHMEM result shmem_ctx_##name(shmem_ctx_t ctx, __SHMEM_OPEN parameters) { __VA_ARGS__; } \
  __SHMEM result shmem_##name parameters { shmem_ctx_t ctx = SHMEM_CTX_DEFAULT; __VA_ARGS__; }

// Setting up, and memory.
__SHMEM int shmem_init_thread(int wanted, int* given) { (void)wanted; shmem_init(); *given = SHMEM_THREAD_MULTIPLE; return 0; }
__SHMEM void shmem_query_thread(int* given) { *given = SHMEM_THREAD_MULTIPLE; }
__SHMEM void shmem_info_get_version(int* major, int* minor) { *major = SHMEM_MAJOR_VERSION; *minor = SHMEM_MINOR_VERSION; }
__SHMEM void shmem_info_get_name(char* name) { strcpy(name, SHMEM_VENDOR_STRING); }
__SHMEM int shmem_pe_accessible(int pe) { return pe >= 0 && pe < shmem_n_pes(); }
__SHMEM void* shmem_ptr(const void* at, int pe) { return pe == shmem_my_pe() && shmem_addr_accessible(at, pe) ? (void*)at : NULL; }
__SHMEM void* shmem_malloc(size_t bytes) { return shmemx_allocate(bytes, 1, 0); }
__SHMEM void* shmem_malloc_with_hints(size_t bytes, long hints) { (void)hints; return shmem_malloc(bytes); }
__SHMEM void* shmem_align(size_t alignment, size_t bytes) { return shmemx_allocate(bytes, alignment, 0); }
__SHMEM void* shmem_calloc(size_t count, size_t each) {
  return shmemx_allocate(each != 0 && count > SIZE_MAX / each ? SIZE_MAX : count * each, 1, 1);
}

// Teams, contexts and ordering. Operations on one PE always arrive in order, so a fence has little to do.
__SHMEM int shmem_team_my_pe(shmem_team_t team) { return shmem_team_translate_pe(SHMEM_TEAM_WORLD, shmem_my_pe(), team); }
__SHMEM int shmem_team_n_pes(shmem_team_t team) { return team ? team->size : -1; }
__SHMEM int shmem_team_get_config(shmem_team_t team, long mask, shmem_team_config_t* config) {
  if (team && (mask & SHMEM_TEAM_NUM_CONTEXTS)) config->num_contexts = team->contexts;
  return !team;
}
__SHMEM int shmem_ctx_create(long options, shmem_ctx_t* ctx) { return shmem_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx); }
__SHMEM int shmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team) { *team = ctx ? ctx->team : SHMEM_TEAM_INVALID; return !ctx; }
__SHMEM void shmem_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__SHMEM void shmem_ctx_fence(shmem_ctx_t ctx) { if (ctx) shmem_fence(); }
__SHMEM void shmem_ctx_quiet(shmem_ctx_t ctx) { if (ctx) shmem_quiet(); }
__SHMEM void shmem_sync_all(void) { shmem_team_sync(SHMEM_TEAM_WORLD); }

// Puts and gets. The name is `before`, the verb and `after`.
#define __SHMEM_MOVE(T, name, verb, each, blocks) \
  __SHMEM_BOTH(void, name, (T* to, const T* from, size_t count, int pe), verb(ctx, to, from, count * (each), pe, blocks))
#define __SHMEM_MOVE_APART(T, name, verb, each) \
  __SHMEM_BOTH(void, name, (T* to, const T* from, ptrdiff_t to_step, ptrdiff_t from_step, size_t count, int pe), \
    ptrdiff_t at = 0; \
    for (; at < (ptrdiff_t)count; ++at) \
      verb(ctx, (char*)to + at * to_step * (ptrdiff_t)(each), (const char*)from + at * from_step * (ptrdiff_t)(each), each, pe, 1))
#define __SHMEM_MOVE_AND_SIGNAL(T, name, each) \
  __SHMEM_BOTH(void, name, (T* to, const T* from, size_t count, uint64_t* flag, uint64_t value, int how, int pe), \
    shmemx_put(ctx, to, from, count * (each), pe, 1); \
    shmemx_atomic(ctx, how == SHMEM_SIGNAL_ADD ? shmemx_add : shmemx_swap, flag, 8, &value, &value, NULL, pe))
#define __SHMEM_MOVES(T, before, after, each) \
  __SHMEM_MOVE(T, before##put##after, shmemx_put, each, 1) __SHMEM_MOVE(T, before##put##after##_nbi, shmemx_put, each, 0) \
  __SHMEM_MOVE(T, before##get##after, shmemx_get, each, 1) __SHMEM_MOVE(T, before##get##after##_nbi, shmemx_get, each, 0) \
  __SHMEM_MOVE_APART(T, before##iput##after, shmemx_put, each) __SHMEM_MOVE_APART(T, before##iget##after, shmemx_get, each) \
  __SHMEM_MOVE_AND_SIGNAL(T, before##put##after##_signal, each) __SHMEM_MOVE_AND_SIGNAL(T, before##put##after##_signal_nbi, each)
#define __SHMEM_TYPED_MOVES(T, N, e) __SHMEM_MOVES(T, N##_, , sizeof(T)) \
  __SHMEM_BOTH(void, N##_p, (T* to, T value, int pe), shmemx_put(ctx, to, &value, sizeof value, pe, 1)) \
  __SHMEM_BOTH(T, N##_g, (const T* from, int pe), T value; shmemx_get(ctx, &value, from, sizeof value, pe, 1); return value)
__SHMEM_REALS(__SHMEM_TYPED_MOVES, ) __SHMEM_ALIASES(__SHMEM_TYPED_MOVES, )
__SHMEM_MOVES(void, , mem, 1) __SHMEM_MOVES(void, , 8, 1) __SHMEM_MOVES(void, , 16, 2)
__SHMEM_MOVES(void, , 32, 4) __SHMEM_MOVES(void, , 64, 8) __SHMEM_MOVES(void, , 128, 16)

// Atomics. `setup` declares whichever of `value` and `expected` are not parameters.
#define __SHMEM_APPLY(kind, result) shmemx_atomic(ctx, kind, to, sizeof *to, &value, &expected, result, pe)
#define __SHMEM_BLIND(T, name, kind, parameters, setup) __SHMEM_BOTH(void, name, parameters, setup; __SHMEM_APPLY(kind, NULL))
#define __SHMEM_FETCHING(T, name, kind, parameters, setup) \
  __SHMEM_BOTH(T, name, parameters, T was; setup; __SHMEM_APPLY(kind, &was); return was) \
  __SHMEM_BOTH(void, name##_nbi, (T* was, __SHMEM_OPEN parameters), setup; __SHMEM_APPLY(kind, was))
#define __SHMEM_WITH_VALUE(form, T, name, kind) form(T, name, kind, (T* to, T value, int pe), T expected = 0)
#define __SHMEM_UPDATES(T, N, verb) __SHMEM_WITH_VALUE(__SHMEM_BLIND, T, N##_atomic##verb, shmemx##verb) \
  __SHMEM_WITH_VALUE(__SHMEM_FETCHING, T, N##_atomic_fetch##verb, shmemx##verb)
#define __SHMEM_SWAPS(T, N, e) \
  __SHMEM_FETCHING(T, N##_atomic_fetch, shmemx_fetch, (const T* to, int pe), T value = 0; T expected = 0) \
  __SHMEM_WITH_VALUE(__SHMEM_BLIND, T, N##_atomic_set, shmemx_swap) __SHMEM_WITH_VALUE(__SHMEM_FETCHING, T, N##_atomic_swap, shmemx_swap)
#define __SHMEM_ATOMICS(T, N, e) __SHMEM_SWAPS(T, N, e) \
  __SHMEM_UPDATES(T, N, _add) __SHMEM_UPDATES(T, N, _and) __SHMEM_UPDATES(T, N, _or) __SHMEM_UPDATES(T, N, _xor) \
  __SHMEM_BLIND(T, N##_atomic_inc, shmemx_add, (T* to, int pe), T value = 1; T expected = 0) \
  __SHMEM_FETCHING(T, N##_atomic_fetch_inc, shmemx_add, (T* to, int pe), T value = 1; T expected = 0) \
  __SHMEM_FETCHING(T, N##_atomic_compare_swap, shmemx_compare_swap, (T* to, T expected, T value, int pe), (void)0)
__SHMEM_WORDS(__SHMEM_ATOMICS, ) __SHMEM_WORD_ALIASES(__SHMEM_ATOMICS, ) __SHMEM_FLOATS(__SHMEM_SWAPS, )

// Waiting. A scan notes which variables compare as asked, and goes on until enough do if it is to wait.
typedef struct { size_t counted, met, first; } shmemx_scan;
#define __SHMEM_SCANS(T, N, suffix, Values, values, step) \
  __SHMEM void shmem_##N##_wait_until_all##suffix(T* at, size_t count, const int* skip, int how, Values value) { \
    shmemx_##N##_scan(at, count, NULL, skip, how, values, step, 1, 1); } \
  __SHMEM size_t shmem_##N##_wait_until_any##suffix(T* at, size_t count, const int* skip, int how, Values value) { \
    return shmemx_##N##_scan(at, count, NULL, skip, how, values, step, 0, 1).first; } \
  __SHMEM size_t shmem_##N##_wait_until_some##suffix(T* at, size_t count, size_t* found, const int* skip, int how, Values value) { \
    return shmemx_##N##_scan(at, count, found, skip, how, values, step, 0, 1).met; } \
  __SHMEM int shmem_##N##_test_all##suffix(T* at, size_t count, const int* skip, int how, Values value) { \
    shmemx_scan scan = shmemx_##N##_scan(at, count, NULL, skip, how, values, step, 1, 0); return scan.met == scan.counted; } \
  __SHMEM size_t shmem_##N##_test_any##suffix(T* at, size_t count, const int* skip, int how, Values value) { \
    return shmemx_##N##_scan(at, count, NULL, skip, how, values, step, 0, 0).first; } \
  __SHMEM size_t shmem_##N##_test_some##suffix(T* at, size_t count, size_t* found, const int* skip, int how, Values value) { \
    return shmemx_##N##_scan(at, count, found, skip, how, values, step, 0, 0).met; }
#define __SHMEM_COMPARES(a, how, b) ((how) == SHMEM_CMP_EQ ? (a) == (b) : (how) == SHMEM_CMP_NE ? (a) != (b) : \
  (how) == SHMEM_CMP_GT ? (a) > (b) : (how) == SHMEM_CMP_GE ? (a) >= (b) : (how) == SHMEM_CMP_LT ? (a) < (b) : (a) <= (b))
#define __SHMEM_WAITS(T, N, e) \
  __SHMEM shmemx_scan shmemx_##N##_scan(const volatile T* at, size_t count, size_t* found, const int* skip, int how, \
                                        const T* values, size_t step, int needs_all, int waits) { \
    static size_t turn; /* so that no variable is passed over for ever */ \
    for (;;) { \
      const uint64_t epoch = shmemx_epoch(); \
      const size_t start = __atomic_load_n(&turn, __ATOMIC_RELAXED); \
      shmemx_scan scan = {0, 0, SIZE_MAX}; \
      size_t index = 0; \
      for (; index < count; ++index) { \
        const T now = __atomic_load_n(&at[index], __ATOMIC_ACQUIRE); \
        if (skip && skip[index]) continue; \
        ++scan.counted; \
        if (!__SHMEM_COMPARES(now, how, values[index * step])) continue; \
        if (found) found[scan.met] = index; \
        if (scan.met++ == 0 || (scan.first < start && index >= start)) scan.first = index; \
      } \
      if (count > 1 && scan.met) __atomic_store_n(&turn, scan.first + 1, __ATOMIC_RELAXED); \
      if (scan.met == scan.counted || (scan.met && !needs_all)) return scan; \
      if (!waits) return sched_yield(), scan; \
      shmemx_await_change(epoch); \
    } \
  } \
  __SHMEM void shmem_##N##_wait_until(volatile T* at, int how, T value) { shmemx_##N##_scan(at, 1, NULL, NULL, how, &value, 0, 1, 1); } \
  __SHMEM int shmem_##N##_test(volatile T* at, int how, T value) { return shmemx_##N##_scan(at, 1, NULL, NULL, how, &value, 0, 1, 0).met != 0; } \
  __SHMEM_SCANS(T, N, , T, &value, 0) __SHMEM_SCANS(T, N, _vector, const T*, value, 1)
__SHMEM_AWAITED(__SHMEM_WAITS, ) __SHMEM_WORD_ALIASES(__SHMEM_WAITS, )
__SHMEM uint64_t shmem_signal_fetch(const uint64_t* flag) { return shmem_uint64_atomic_fetch(flag, shmem_my_pe()); }
__SHMEM uint64_t shmem_signal_wait_until(uint64_t* flag, int how, uint64_t value) {
  for (;;) {
    const uint64_t epoch = shmemx_epoch(), now = shmem_signal_fetch(flag);
    if (__SHMEM_COMPARES(now, how, value)) return now;
    shmemx_await_change(epoch);
  }
}

// Collectives on teams.
#define __SHMEM_EXCHANGES(T, before, after, each) \
  __SHMEM int shmem_##before##broadcast##after(shmem_team_t team, T* to, const T* from, size_t count, int root) { \
    return shmemx_broadcast(team, to, from, count * (each), root, 1); } \
  __SHMEM int shmem_##before##collect##after(shmem_team_t team, T* to, const T* from, size_t count) { \
    return shmemx_collect(team, to, from, count * (each)); } \
  __SHMEM int shmem_##before##fcollect##after(shmem_team_t team, T* to, const T* from, size_t count) { \
    return shmemx_collect(team, to, from, count * (each)); } \
  __SHMEM int shmem_##before##alltoall##after(shmem_team_t team, T* to, const T* from, size_t count) { \
    return shmemx_all_to_all(team, to, from, 1, 1, count, each); } \
  __SHMEM int shmem_##before##alltoalls##after(shmem_team_t team, T* to, const T* from, ptrdiff_t to_step, ptrdiff_t from_step, size_t count) { \
    return shmemx_all_to_all(team, to, from, to_step, from_step, count, each); }
#define __SHMEM_TYPED_EXCHANGES(T, N, e) __SHMEM_EXCHANGES(T, N##_, , sizeof(T))
__SHMEM_REALS(__SHMEM_TYPED_EXCHANGES, ) __SHMEM_ALIASES(__SHMEM_TYPED_EXCHANGES, ) __SHMEM_EXCHANGES(void, , mem, 1)

// The older collectives name an active set, which is a team for one call.
#define __SHMEM_SET int start, int log_stride, int members
#define __SHMEM_AS_TEAM struct shmemx_team set = {start, 1 << log_stride, members, 0, 0, 0}; (void)work
#define __SHMEM_REDUCTION(T, name, result) \
  __SHMEM void shmemx_##name(void* totals, const void* parts, size_t count) { \
    while (count-- > 0) { const T a = ((T*)totals)[count], b = ((const T*)parts)[count]; ((T*)totals)[count] = (T)(result); } } \
  __SHMEM int shmem_##name##_reduce(shmem_team_t team, T* to, const T* from, size_t count) { \
    return shmemx_reduce(team, to, from, count, sizeof(T), shmemx_##name); } \
  __SHMEM void shmem_##name##_to_all(T* to, const T* from, int count, __SHMEM_SET, T* room, long* work) { \
    __SHMEM_AS_TEAM; (void)room; shmem_##name##_reduce(&set, to, from, (size_t)count); }
#define __SHMEM_SUMS(T, N, e) __SHMEM_REDUCTION(T, N##_sum, a + b) __SHMEM_REDUCTION(T, N##_prod, a * b)
#define __SHMEM_EXTREMES(T, N, e) __SHMEM_REDUCTION(T, N##_max, a < b ? b : a) __SHMEM_REDUCTION(T, N##_min, b < a ? b : a)
#define __SHMEM_LOGIC(T, N, e) __SHMEM_REDUCTION(T, N##_and, a & b) __SHMEM_REDUCTION(T, N##_or, a | b) __SHMEM_REDUCTION(T, N##_xor, a ^ b)
__SHMEM_NUMBERS(__SHMEM_SUMS, ) __SHMEM_REALS(__SHMEM_EXTREMES, ) __SHMEM_INTEGERS(__SHMEM_LOGIC, )
__SHMEM_ALIASES(__SHMEM_SUMS, ) __SHMEM_ALIASES(__SHMEM_EXTREMES, ) __SHMEM_ALIASES(__SHMEM_LOGIC, )

__SHMEM void shmem_sync(__SHMEM_SET, long* work) { __SHMEM_AS_TEAM; shmem_team_sync(&set); }
__SHMEM void shmem_barrier(__SHMEM_SET, long* work) { shmem_quiet(); shmem_sync(start, log_stride, members, work); }
#define __SHMEM_OLD_EXCHANGES(bits) \
  __SHMEM void shmem_broadcast##bits(void* to, const void* from, size_t count, int root, __SHMEM_SET, long* work) { \
    __SHMEM_AS_TEAM; shmemx_broadcast(&set, to, from, count * (bits / 8), root, 0); } \
  __SHMEM void shmem_collect##bits(void* to, const void* from, size_t count, __SHMEM_SET, long* work) { \
    __SHMEM_AS_TEAM; shmemx_collect(&set, to, from, count * (bits / 8)); } \
  __SHMEM void shmem_fcollect##bits(void* to, const void* from, size_t count, __SHMEM_SET, long* work) { \
    shmem_collect##bits(to, from, count, start, log_stride, members, work); } \
  __SHMEM void shmem_alltoalls##bits(void* to, const void* from, ptrdiff_t to_step, ptrdiff_t from_step, size_t count, __SHMEM_SET, long* work) { \
    __SHMEM_AS_TEAM; shmemx_all_to_all(&set, to, from, to_step, from_step, count, bits / 8); } \
  __SHMEM void shmem_alltoall##bits(void* to, const void* from, size_t count, __SHMEM_SET, long* work) { \
    shmem_alltoalls##bits(to, from, 1, 1, count, start, log_stride, members, work); }
__SHMEM_OLD_EXCHANGES(32) __SHMEM_OLD_EXCHANGES(64)

// Deprecated names that programs still use.
#define __SHMEM_OLD_SWAPS(T, N, e) \
  __SHMEM T shmem_##N##_fetch(const T* at, int pe) { return shmem_##N##_atomic_fetch(at, pe); } \
  __SHMEM void shmem_##N##_set(T* at, T value, int pe) { shmem_##N##_atomic_set(at, value, pe); } \
  __SHMEM T shmem_##N##_swap(T* at, T value, int pe) { return shmem_##N##_atomic_swap(at, value, pe); }
#define __SHMEM_OLD_ATOMICS(T, N, e) __SHMEM_OLD_SWAPS(T, N, e) \
  __SHMEM T shmem_##N##_cswap(T* at, T expected, T value, int pe) { return shmem_##N##_atomic_compare_swap(at, expected, value, pe); } \
  __SHMEM T shmem_##N##_fadd(T* at, T value, int pe) { return shmem_##N##_atomic_fetch_add(at, value, pe); } \
  __SHMEM T shmem_##N##_finc(T* at, int pe) { return shmem_##N##_atomic_fetch_inc(at, pe); } \
  __SHMEM void shmem_##N##_add(T* at, T value, int pe) { shmem_##N##_atomic_add(at, value, pe); } \
  __SHMEM void shmem_##N##_inc(T* at, int pe) { shmem_##N##_atomic_inc(at, pe); } \
  __SHMEM void shmem_##N##_wait(volatile T* at, T value) { shmem_##N##_wait_until(at, SHMEM_CMP_NE, value); }
__SHMEM_SIGNED(__SHMEM_OLD_ATOMICS, ) __SHMEM_FLOATS(__SHMEM_OLD_SWAPS, )
__SHMEM void start_pes(int unused) { (void)unused; shmem_init(); }
#define _my_pe shmem_my_pe
#define _num_pes shmem_n_pes
#define shmalloc shmem_malloc
#define shmemalign shmem_align
#define shrealloc shmem_realloc
#define shfree shmem_free
#define _SHMEM_SYNC_VALUE SHMEM_SYNC_VALUE
#define _SHMEM_BARRIER_SYNC_SIZE SHMEM_BARRIER_SYNC_SIZE
#define _SHMEM_BCAST_SYNC_SIZE SHMEM_BCAST_SYNC_SIZE
#define _SHMEM_COLLECT_SYNC_SIZE SHMEM_COLLECT_SYNC_SIZE
#define _SHMEM_REDUCE_SYNC_SIZE SHMEM_REDUCE_SYNC_SIZE
#define _SHMEM_REDUCE_MIN_WRKDATA_SIZE SHMEM_REDUCE_MIN_WRKDATA_SIZE
