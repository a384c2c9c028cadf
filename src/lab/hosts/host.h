// One host of a split lab: joins its share of the devices to the others', and starts and ends with them.
#pragma once

#include "lab/daemon.h"
#include "lab/hosts/task.h"

namespace cnuas::lab::hosts {

// With `follows_first`, as under `cnuas run`, the loss of host 0 ends this one with a Failure.
std::unique_ptr<Keeper> make_host(Lab& lab, const Task& task, bool follows_first);

}  // namespace cnuas::lab::hosts
