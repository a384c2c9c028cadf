// What OpenSHMEM's functions share.
#pragma once

#define __CNUAS_SHMEM_UNTYPED
#include "base/error.h"
#include "gpu/include/shmem.h"
#include "gpu/shmem/element.h"

namespace cnuas::gpu::shmem {

// Throws InputError before shmem_init and after shmem_finalize.
Element& self();
[[noreturn]] void end_job(const std::exception& error);

// The C boundary: no exception gets past it.
template <typename Body>
auto api(Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    end_job(error);
  }
}

// Its number in the world, or -1 if the team has no such member.
inline int world_pe(const shmemx_team& team, int member) {
  return member >= 0 && member < team.size ? team.start + member * team.stride : -1;
}
int member_of(const shmemx_team& team, int world_pe);

void synchronise(const shmemx_team& team);

}  // namespace cnuas::gpu::shmem
