// OpenSHMEM 1.5, for C and C++. The functions behave as its specification says.
//
// The library works on bytes. The typed functions, of which there are over a thousand, are inline ones in
// cnuas/shmem_typed.h; names that begin with shmemx_ are there for them alone.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 5
#define SHMEM_MAX_NAME_LEN 64
#define SHMEM_VENDOR_STRING "Cnuas"

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3
#define SHMEM_CMP_EQ 0
#define SHMEM_CMP_NE 1
#define SHMEM_CMP_GT 2
#define SHMEM_CMP_GE 3
#define SHMEM_CMP_LT 4
#define SHMEM_CMP_LE 5
#define SHMEM_SIGNAL_SET 0
#define SHMEM_SIGNAL_ADD 1
#define SHMEM_CTX_SERIALIZED 1
#define SHMEM_CTX_PRIVATE 2
#define SHMEM_CTX_NOSTORE 4
#define SHMEM_MALLOC_ATOMICS_REMOTE 1
#define SHMEM_MALLOC_SIGNAL_REMOTE 2
#define SHMEM_TEAM_NUM_CONTEXTS 1

// The work arrays of the older collectives are never touched.
#define SHMEM_SYNC_VALUE 0L
#define SHMEM_SYNC_SIZE 1
#define SHMEM_BARRIER_SYNC_SIZE 1
#define SHMEM_BCAST_SYNC_SIZE 1
#define SHMEM_COLLECT_SYNC_SIZE 1
#define SHMEM_REDUCE_SYNC_SIZE 1
#define SHMEM_ALLTOALL_SYNC_SIZE 1
#define SHMEM_ALLTOALLS_SYNC_SIZE 1
#define SHMEM_REDUCE_MIN_WRKDATA_SIZE 1

// Every team that can be made is a run of evenly spaced PEs.
typedef struct shmemx_team {
  int start, stride, size, contexts;
  uint64_t bell, splits;
} * shmem_team_t;
typedef struct shmemx_context {
  shmem_team_t team;
} * shmem_ctx_t;
typedef struct {
  int num_contexts;
} shmem_team_config_t;
typedef enum {
  shmemx_fetch,
  shmemx_swap,
  shmemx_compare_swap,
  shmemx_add,
  shmemx_and,
  shmemx_or,
  shmemx_xor
} shmemx_atomic_kind;

#define SHMEM_TEAM_WORLD (&shmemx_world)
#define SHMEM_TEAM_SHARED (&shmemx_alone)
#define SHMEM_TEAM_INVALID ((shmem_team_t)0)
#define SHMEM_CTX_DEFAULT (&shmemx_default_context)
#define SHMEM_CTX_INVALID ((shmem_ctx_t)0)

#if defined(__cplusplus)
extern "C" {
#endif
#pragma GCC visibility push(default)

extern struct shmemx_team shmemx_world, shmemx_alone;
extern struct shmemx_context shmemx_default_context;

void shmem_init(void);
void shmem_finalize(void);
void shmem_global_exit(int status);
int shmem_my_pe(void);
int shmem_n_pes(void);
int shmem_addr_accessible(const void* pointer, int pe);

void* shmemx_allocate(size_t bytes, size_t alignment, int zeroed);
void* shmem_realloc(void* block, size_t bytes);
void shmem_free(void* block);

void shmemx_put(shmem_ctx_t context, void* to, const void* from, size_t bytes, int pe, int blocks);
void shmemx_get(shmem_ctx_t context, void* to, const void* from, size_t bytes, int pe, int blocks);
void shmemx_atomic(shmem_ctx_t context, shmemx_atomic_kind kind, const void* to, size_t bytes,
                   const void* operand, const void* expected, void* previous, int pe);
void shmem_quiet(void);
uint64_t shmemx_epoch(void);
void shmemx_await_change(uint64_t since);

void shmem_set_lock(long* lock);
int shmem_test_lock(long* lock);
void shmem_clear_lock(long* lock);

int shmem_team_translate_pe(shmem_team_t from, int pe, shmem_team_t to);
int shmem_team_split_strided(shmem_team_t parent, int start, int stride, int size,
                             const shmem_team_config_t* config, long mask, shmem_team_t* team);
int shmem_team_split_2d(shmem_team_t parent, int width, const shmem_team_config_t* row_config, long row_mask,
                        shmem_team_t* row, const shmem_team_config_t* column_config, long column_mask,
                        shmem_team_t* column);
void shmem_team_destroy(shmem_team_t team);
int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* context);
void shmem_ctx_destroy(shmem_ctx_t context);

void shmem_barrier_all(void);
int shmem_team_sync(shmem_team_t team);
int shmemx_broadcast(shmem_team_t team, void* to, const void* from, size_t bytes, int root, int root_gets_it);
int shmemx_collect(shmem_team_t team, void* to, const void* from, size_t bytes);
int shmemx_all_to_all(shmem_team_t team, void* to, const void* from, ptrdiff_t to_stride,
                      ptrdiff_t from_stride, size_t count, size_t size);
int shmemx_reduce(shmem_team_t team, void* to, const void* from, size_t count, size_t size,
                  void (*fold)(void* total, const void* part, size_t count));

#pragma GCC visibility pop
#if defined(__cplusplus)
}
#endif

#if !defined(__CNUAS_SHMEM_UNTYPED)
#include <cnuas/shmem_typed.h>
#endif
#if !defined(__cplusplus) && __STDC_VERSION__ >= 201112L
#include <cnuas/shmem_generic.h>
#endif
