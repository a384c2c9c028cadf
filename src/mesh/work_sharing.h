// Numbered jobs, shared among the tasks. Host 0 hands out the next to whichever has a thread free.
#pragma once

#include <functional>

#include "mesh/task.h"

namespace cnuas::mesh {

struct SharedWork {
  std::string kind;  // these two are as in Purpose
  std::string description;
  std::size_t jobs = 0;
  unsigned threads = 1;  // of this task
  // On any task, in those threads. A job whose host is lost is done again by another.
  std::function<std::string(std::size_t job)> work;
  // On host 0, in the caller's thread: once when all have joined, and then once for each job, in any order.
  std::function<void()> begin;
  std::function<void(std::size_t job, std::string_view outcome)> gather;
};

// Returns when every job has been gathered. Throws Failure if the tasks cannot meet, or host 0 is lost.
void share_work(const Task& task, const SharedWork& work);

}  // namespace cnuas::mesh
