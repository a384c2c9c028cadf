// OpenSHMEM's C11 names, which choose a typed function by a pointer among their arguments.
// clang-format off
#pragma once

// It is never defined, so a pointer of a type that the function does not take fails to link.
void shmemx_unsupported_type();

#define __SHMEM_CASE(T, N, verb) , T*: shmem_##N##verb, const T*: shmem_##N##verb, volatile T*: shmem_##N##verb
#define __SHMEM_CTX_CASE(T, N, verb) __SHMEM_CASE(T, ctx_##N, verb)
#define __SHMEM_FIRST(first, ...) (first)
#define __SHMEM_SECOND(first, second, ...) (second)
#define __SHMEM_LOCAL(list, verb, ...) _Generic(__SHMEM_FIRST(__VA_ARGS__) list(__SHMEM_CASE, verb))(__VA_ARGS__)
#define __SHMEM_ON_TEAM(list, verb, ...) _Generic(__SHMEM_SECOND(__VA_ARGS__) list(__SHMEM_CASE, verb))(__VA_ARGS__)
#define __SHMEM_REMOTE(list, verb, ...) _Generic(__SHMEM_FIRST(__VA_ARGS__) list(__SHMEM_CASE, verb), shmem_ctx_t: \
  _Generic(__SHMEM_SECOND(__VA_ARGS__, 0) list(__SHMEM_CTX_CASE, verb), default: shmemx_unsupported_type))(__VA_ARGS__)

#define shmem_sync(...) \
  _Generic(__SHMEM_FIRST(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)

#define shmem_put(...) __SHMEM_REMOTE(__SHMEM_REALS, _put, __VA_ARGS__)
#define shmem_put_nbi(...) __SHMEM_REMOTE(__SHMEM_REALS, _put_nbi, __VA_ARGS__)
#define shmem_get(...) __SHMEM_REMOTE(__SHMEM_REALS, _get, __VA_ARGS__)
#define shmem_get_nbi(...) __SHMEM_REMOTE(__SHMEM_REALS, _get_nbi, __VA_ARGS__)
#define shmem_p(...) __SHMEM_REMOTE(__SHMEM_REALS, _p, __VA_ARGS__)
#define shmem_g(...) __SHMEM_REMOTE(__SHMEM_REALS, _g, __VA_ARGS__)
#define shmem_iput(...) __SHMEM_REMOTE(__SHMEM_REALS, _iput, __VA_ARGS__)
#define shmem_iget(...) __SHMEM_REMOTE(__SHMEM_REALS, _iget, __VA_ARGS__)
#define shmem_put_signal(...) __SHMEM_REMOTE(__SHMEM_REALS, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) __SHMEM_REMOTE(__SHMEM_REALS, _put_signal_nbi, __VA_ARGS__)

#define shmem_atomic_fetch(...) __SHMEM_REMOTE(__SHMEM_SWAPPED, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) __SHMEM_REMOTE(__SHMEM_SWAPPED, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) __SHMEM_REMOTE(__SHMEM_SWAPPED, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) __SHMEM_REMOTE(__SHMEM_SWAPPED, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) __SHMEM_REMOTE(__SHMEM_SWAPPED, _atomic_swap_nbi, __VA_ARGS__)

#define shmem_atomic_compare_swap(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) __SHMEM_REMOTE(__SHMEM_WORDS, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_any(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_some(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test, __VA_ARGS__)
#define shmem_test_all(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_all, __VA_ARGS__)
#define shmem_test_any(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_any, __VA_ARGS__)
#define shmem_test_some(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_some, __VA_ARGS__)
#define shmem_test_all_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_all_vector, __VA_ARGS__)
#define shmem_test_any_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_any_vector, __VA_ARGS__)
#define shmem_test_some_vector(...) __SHMEM_LOCAL(__SHMEM_AWAITED, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _broadcast, __VA_ARGS__)
#define shmem_collect(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _collect, __VA_ARGS__)
#define shmem_fcollect(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) __SHMEM_ON_TEAM(__SHMEM_REALS, _min_reduce, __VA_ARGS__)

#define shmem_sum_reduce(...) __SHMEM_ON_TEAM(__SHMEM_NUMBERS, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) __SHMEM_ON_TEAM(__SHMEM_NUMBERS, _prod_reduce, __VA_ARGS__)

#define shmem_and_reduce(...) __SHMEM_ON_TEAM(__SHMEM_INTEGERS, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) __SHMEM_ON_TEAM(__SHMEM_INTEGERS, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) __SHMEM_ON_TEAM(__SHMEM_INTEGERS, _xor_reduce, __VA_ARGS__)
