// `cnuas exec` becomes its program, so it is the shim that says why the program has failed.
#pragma once

namespace cnuas::rdma::preload {

// From the first call on, a process that exits with a status other than 0, or aborts, first prints what the
// lab knows of its failed completions, refused verbs and hangs.
void explain_failure_at_exit();

}  // namespace cnuas::rdma::preload
