// Looks from one adapter's mishap to the other end of its connection, and to the links and faults between.
#pragma once

#include "lab/fabric/fabric.h"

namespace cnuas::lab {

struct ConnectionEnd {
  AdapterRef adapter;
  std::optional<rdma::QpReport> qp;
};

struct Finding {
  rdma::Cause cause = rdma::Cause::kOther;
  std::string why;     // what the adapter could not know; empty if it knew all
  std::string remedy;  // empty if the cause's usual one serves
  std::optional<ConnectionEnd> peer;
};

// It only looks, so it can run inside the adapter while both ends are as they were.
Finding diagnose(Fabric& fabric, AdapterRef adapter, const rdma::Mishap& mishap);

}  // namespace cnuas::lab
