// OpenMP's everyday functions, for a .cu file: clang cannot read GCC's header. It is searched for last, so
// clang's own is used if that is installed.
#pragma once

extern "C" {
void omp_set_num_threads(int count);
void omp_set_dynamic(int allowed);
int omp_get_num_threads(void);
int omp_get_max_threads(void);
int omp_get_thread_num(void);
int omp_get_num_procs(void);
int omp_in_parallel(void);
double omp_get_wtime(void);
}
