// One host of a split lab: joins its share of the devices to the others', and starts and ends with them.
#pragma once

#include "lab/service/daemon.h"
#include "mesh/task.h"

namespace cnuas::lab::split {

// With `follows_first`, as under `cnuas run`, the loss of host 0 ends this one with a Failure.
std::unique_ptr<Keeper> make_host(Lab& lab, const mesh::Task& task, bool follows_first);

}  // namespace cnuas::lab::split
