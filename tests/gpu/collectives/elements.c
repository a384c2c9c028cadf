// One PE of an OpenSHMEM job. It passes if it prints only "passed"; an argument asks for a fault.
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REQUIRE(...) \
  ((__VA_ARGS__) ? (void)0 : (printf("line %d: %s\n", __LINE__, #__VA_ARGS__), shmem_global_exit(1)))

enum { kCount = 300001 };
static int me, all, next, previous;

static void puts_and_gets(void) {
  long* block = shmem_malloc(kCount * sizeof *block);
  long* own = malloc(kCount * sizeof *own);
  static int flag;
  for (int i = 0; i < kCount; ++i) own[i] = 1000L * i + me;
  shmem_put_nbi(block, own, kCount, next);
  shmem_fence();
  shmem_atomic_set(&flag, 1, next);
  shmem_wait_until(&flag, SHMEM_CMP_EQ, 1);
  for (int i = 0; i < kCount; ++i) REQUIRE(block[i] == 1000L * i + previous);
  shmem_barrier_all();
  memset(own, 0, kCount * sizeof *own);
  shmem_get_nbi(own, block, kCount, next);
  shmem_quiet();
  for (int i = 0; i < kCount; ++i) REQUIRE(own[i] == 1000L * i + me);
  shmem_iget(own, block, 2, 3, 4, next);
  REQUIRE(own[6] == 9000 + me && own[5] == 5000 + me && shmem_g(&block[7], next) == 7000 + me);

  block = shmem_realloc(block, 2 * kCount * sizeof *block);
  REQUIRE(block[kCount - 1] == 1000L * (kCount - 1) + previous);
  static uint64_t signal;
  shmem_put_signal(block, own, 1, &signal, 7, SHMEM_SIGNAL_ADD, next);
  REQUIRE(shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0) == 7 && block[0] == previous);
  shmem_free(block);
  REQUIRE(shmem_malloc((size_t)1 << 40) == NULL && (uintptr_t)shmem_align(1 << 20, 8) % (1 << 20) == 0);
}

static void atomics(void) {
  static long counter, lock, guarded, tickets;
  static unsigned bits;
  static int winner = -1, wins;
  static double real = 1.5;
  for (int i = 0; i < 20; ++i) tickets += shmem_atomic_fetch_inc(&counter, 0);
  shmem_atomic_or(&bits, 1U << me, all - 1);
  wins = shmem_atomic_compare_swap(&winner, -1, me, 0) == -1;
  REQUIRE(shmem_atomic_swap(&real, 2.5, next) == 1.5);
  shmem_set_lock(&lock);
  REQUIRE(shmem_test_lock(&lock) == 1);
  shmem_p(&guarded, shmem_g(&guarded, all - 1) + 1, all - 1);
  shmem_clear_lock(&lock);
  shmem_barrier_all();
  shmem_sum_reduce(SHMEM_TEAM_WORLD, &tickets, &tickets, 1);
  shmem_sum_reduce(SHMEM_TEAM_WORLD, &wins, &wins, 1);
  REQUIRE(tickets == 20 * all * (20 * all - 1) / 2 && wins == 1 && real == 2.5);
  REQUIRE(shmem_atomic_fetch(&bits, all - 1) == (1U << all) - 1 && shmem_g(&guarded, all - 1) == all);
}

static void collectives(void) {
  static int given[1000], got[1000], room[501];
  static long work[SHMEM_REDUCE_SYNC_SIZE];
  for (int i = 0; i < 1000; ++i) given[i] = 1000 * me + i;
  shmem_max_reduce(SHMEM_TEAM_WORLD, got, given, 999);
  REQUIRE(got[0] == 1000 * (all - 1) && got[998] == got[0] + 998 && got[999] == 0);
  shmem_int_sum_to_all(got, given, 1000, 0, 0, all, room, work);
  for (int i = 0; i < 1000; ++i) REQUIRE(got[i] == 500 * all * (all - 1) + all * i);
  shmem_broadcast(SHMEM_TEAM_WORLD, got, given, 2, all - 1);
  REQUIRE(got[1] == 1000 * (all - 1) + 1);
  shmem_collect(SHMEM_TEAM_WORLD, got, given, me + 1);
  for (int pe = 0; pe < all; ++pe) REQUIRE(got[pe * (pe + 1) / 2 + pe] == 1001 * pe);
  shmem_alltoall(SHMEM_TEAM_WORLD, got, given, 2);
  for (int pe = 0; pe < all; ++pe) REQUIRE(got[2 * pe + 1] == 1000 * pe + 2 * me + 1);

  shmem_team_t row, column;
  REQUIRE(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column) == 0);
  shmem_min_reduce(column, got, given, 1);
  REQUIRE(got[0] == 1000 * (me % 2) && shmem_team_my_pe(column) == me / 2);
  shmem_ctx_t context;
  shmem_team_create_ctx(row, 0, &context);
  REQUIRE(shmem_g(context, given, 0) == 1000 * (me - me % 2));
}

static int asked;
static long answers[3];
static uint64_t signalled;

// Each store comes late, so that the other thread is probably asleep, and only the first is followed by a
// call.
static void* answer(void* unused) {
  for (int turn = 1; turn <= 4; ++turn) {
    shmem_wait_until(&asked, SHMEM_CMP_EQ, turn);
    usleep(10000);
    if (turn < 4) __atomic_store_n(&answers[turn - 1], 1, __ATOMIC_RELEASE);
    if (turn == 4) __atomic_store_n(&signalled, 9, __ATOMIC_RELEASE);
    if (turn == 1) shmem_quiet();
  }
  return unused;
}

static void waits_for_another_thread(void) {
  pthread_t other;
  pthread_create(&other, NULL, answer, NULL);
  __atomic_store_n(&asked, 1, __ATOMIC_RELEASE);
  shmem_wait_until(&answers[0], SHMEM_CMP_EQ, 1);
  __atomic_store_n(&asked, 2, __ATOMIC_RELEASE);
  REQUIRE(shmem_long_wait_until_any(answers + 1, 2, NULL, SHMEM_CMP_GT, 0) == 0);
  __atomic_store_n(&asked, 3, __ATOMIC_RELEASE);
  shmem_long_wait_until_all(answers, 3, NULL, SHMEM_CMP_EQ, 1);
  __atomic_store_n(&asked, 4, __ATOMIC_RELEASE);
  REQUIRE(shmem_signal_wait_until(&signalled, SHMEM_CMP_NE, 0) == 9);
  pthread_join(other, NULL);
}

int main(int argc, char** argv) {
  int level = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
  me = shmem_my_pe(), all = shmem_n_pes(), next = (me + 1) % all, previous = (me + all - 1) % all;
  if (argc > 1 && argv[1][0] == 'w') shmem_wait_until(&asked, SHMEM_CMP_EQ, 1);
  if (argc > 1 && me == 1) {
    if (argv[1][0] == 'k') raise(SIGKILL);
    if (argv[1][0] == 's') shmem_int_p(&argc, 1, 0);
    shmem_global_exit(7);
  }
  puts_and_gets();
  atomics();
  collectives();
  waits_for_another_thread();
  shmem_finalize();
  puts("passed");
}
