#include "rdma/fabric/escort.h"

namespace cnuas::rdma {

// Out of line, because it is rare and every frame's destructor would carry it.
void Escort::forget() { delete copies_; }

}  // namespace cnuas::rdma
