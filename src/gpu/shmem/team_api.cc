// Teams and their collectives. Each collective meets, moves data one-sidedly and meets again.
#include "gpu/shmem/api.h"

namespace cnuas::gpu::shmem {
namespace {

using Completion = Element::Completion;

// Runs the work between two meetings; it is given this PE's number in the team.
int collective(shmem_team_t team, const std::function<void(int)>& work) {
  if (team == SHMEM_TEAM_INVALID) return 1;
  return api([&] {
    synchronise(*team);
    work(member_of(*team, self().number()));
    self().quiet();
    synchronise(*team);
    return 0;
  });
}

std::uint8_t* bytes_at(const void* start, std::ptrdiff_t offset) {
  return static_cast<std::uint8_t*>(const_cast<void*>(start)) + offset;
}

// The members of the parent make their teams in the same order, so they give each the same bell.
shmem_team_t make_team(shmemx_team& parent, int start, int stride, int size,
                       const shmem_team_config_t* config, long mask) {
  const shmemx_team team{
      world_pe(parent, start), size == 1 ? 1 : stride * parent.stride, size,
      config != nullptr && (mask & SHMEM_TEAM_NUM_CONTEXTS) != 0 ? config->num_contexts : 0,
      parent.bell * 0x9E37'79B9'7F4A'7C15 + ++parent.splits};
  return member_of(team, shmem_my_pe()) >= 0 ? new shmemx_team(team) : SHMEM_TEAM_INVALID;
}

}  // namespace

int member_of(const shmemx_team& team, int pe) {
  const int member = (pe - team.start) / team.stride;
  return pe >= 0 && world_pe(team, member) == pe ? member : -1;
}

// After round k, each member has heard from the 2^k before it.
void synchronise(const shmemx_team& team) {
  const int me = member_of(team, self().number());
  if (me < 0 || world_pe(team, team.size - 1) >= self().count())
    throw InputError(
        "PE {} called a collective for {} PEs from {}, {} apart, which leaves it out or passes the last",
        self().number(), team.size, team.start, team.stride);
  for (int distance = 1; distance < team.size; distance *= 2) {
    self().ring(world_pe(team, (me + distance) % team.size), team.bell);
    self().await_ring(world_pe(team, (me + team.size - distance) % team.size), team.bell);
  }
}

}  // namespace cnuas::gpu::shmem

using namespace cnuas::gpu::shmem;

int shmem_team_sync(shmem_team_t team) {
  if (team == SHMEM_TEAM_INVALID) return 1;
  api([&] { synchronise(*team); });
  return 0;
}

void shmem_barrier_all() {
  shmem_quiet();
  shmem_team_sync(SHMEM_TEAM_WORLD);
}

int shmem_team_translate_pe(shmem_team_t from, int pe, shmem_team_t to) {
  return from != SHMEM_TEAM_INVALID && to != SHMEM_TEAM_INVALID ? member_of(*to, world_pe(*from, pe)) : -1;
}

int shmem_team_split_strided(shmem_team_t parent, int start, int stride, int size,
                             const shmem_team_config_t* config, long mask, shmem_team_t* team) {
  *team = SHMEM_TEAM_INVALID;
  if (parent == SHMEM_TEAM_INVALID || size < 1 || (stride == 0 && size > 1)) return 1;
  const std::int64_t last = start + std::int64_t{size - 1} * stride;
  if (world_pe(*parent, start) < 0 || last < 0 || last >= parent->size) return 1;
  *team = make_team(*parent, start, stride, size, config, mask);
  return shmem_team_sync(parent);
}

int shmem_team_split_2d(shmem_team_t parent, int width, const shmem_team_config_t* row_config, long row_mask,
                        shmem_team_t* row, const shmem_team_config_t* column_config, long column_mask,
                        shmem_team_t* column) {
  *row = *column = SHMEM_TEAM_INVALID;
  if (parent == SHMEM_TEAM_INVALID || width < 1) return 1;
  width = std::min(width, parent->size);
  const int me = member_of(*parent, shmem_my_pe()), x = me % width;
  *row = make_team(*parent, me - x, 1, std::min(width, parent->size - (me - x)), row_config, row_mask);
  *column = make_team(*parent, x, width, (parent->size - x + width - 1) / width, column_config, column_mask);
  return shmem_team_sync(parent);
}

void shmem_team_destroy(shmem_team_t team) {
  if (team != SHMEM_TEAM_WORLD && team != SHMEM_TEAM_SHARED) delete team;
}

int shmem_team_create_ctx(shmem_team_t team, long, shmem_ctx_t* context) {
  *context = team != SHMEM_TEAM_INVALID ? new shmemx_context{team} : SHMEM_CTX_INVALID;
  return *context == SHMEM_CTX_INVALID ? 1 : 0;
}

void shmem_ctx_destroy(shmem_ctx_t context) {
  shmem_quiet();
  if (context != SHMEM_CTX_DEFAULT) delete context;
}

int shmemx_broadcast(shmem_team_t team, void* to, const void* from, size_t bytes, int root,
                     int root_gets_it) {
  return collective(team, [&](int me) {
    if (me != root || root_gets_it != 0)
      self().get(to, from, bytes, world_pe(*team, root), Completion::kByQuiet);
  });
}

// Members may give different amounts, so each tells those after it how much.
int shmemx_collect(shmem_team_t team, void* to, const void* from, size_t bytes) {
  return collective(team, [&](int me) {
    std::size_t offset = 0;
    for (int after = me + 1; after < team->size; ++after)
      self().ring(world_pe(*team, after), ~team->bell, bytes);
    for (int before = 0; before < me; ++before)
      offset += self().await_ring(world_pe(*team, before), ~team->bell);
    for (int member = 0; member < team->size; ++member)
      self().put(bytes_at(to, offset), from, bytes, world_pe(*team, member), Completion::kByQuiet);
  });
}

int shmemx_all_to_all(shmem_team_t team, void* to, const void* from, ptrdiff_t to_stride,
                      ptrdiff_t from_stride, size_t count, size_t size) {
  if (to_stride == 1 && from_stride == 1) size *= std::exchange(count, 1);
  return collective(team, [&](int me) {
    for (int member = 0; member < team->size; ++member) {
      for (std::size_t index = 0; index < count; ++index) {
        self().put(bytes_at(to, (me * count + index) * to_stride * size),
                   bytes_at(from, (member * count + index) * from_stride * size), size,
                   world_pe(*team, member), Completion::kByQuiet);
      }
    }
  });
}

// Each member works out one slice and hands it to all. Nobody else touches that slice, so it may be in place.
int shmemx_reduce(shmem_team_t team, void* to, const void* from, size_t count, size_t size,
                  void (*fold)(void*, const void*, size_t)) {
  std::vector<std::max_align_t> parts;
  return collective(team, [&](int me) {
    const std::size_t first = count * me / team->size, own = count * (me + 1) / team->size - first;
    const std::size_t room = own * size / sizeof(std::max_align_t) + 1;
    parts.resize(room * team->size);
    for (int member = 0; member < team->size; ++member)
      self().get(&parts[member * room], bytes_at(from, first * size), own * size, world_pe(*team, member),
                 Completion::kByQuiet);
    self().quiet();
    for (int member = 1; member < team->size; ++member) fold(parts.data(), &parts[member * room], own);
    for (int member = 0; member < team->size; ++member)
      self().put(bytes_at(to, first * size), parts.data(), own * size, world_pe(*team, member),
                 Completion::kByQuiet);
  });
}
