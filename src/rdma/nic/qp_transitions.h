// Which attributes each change of a queue pair's state needs and allows (ibv_modify_qp(3)).
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string_view>

namespace cnuas::rdma {

// Throws VerbError, naming the attributes that are missing or out of place.
void check_transition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, std::uint32_t mask);

// Copies the attributes that `mask` selects, but not the state.
void copy_attributes(const ibv_qp_attr& from, std::uint32_t mask, ibv_qp_attr& to);

std::string_view name_of(ibv_qp_state state);

}  // namespace cnuas::rdma
