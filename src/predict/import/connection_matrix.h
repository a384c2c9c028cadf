// htsim's connection matrices: flows that start at a time, or when others end.
#pragma once

#include "predict/training/plan.h"

namespace cnuas::predict {

class ConnectionMatrix {
 public:
  ConnectionMatrix(std::string_view text, const std::string& file, Notes& notes);

  std::uint32_t nodes() const { return nodes_; }
  // There may be more `gpus` than nodes.
  Plan plan(std::uint32_t gpus) const;

 private:
  friend class ConnectionMatrixReader;

  // The end of a flow, as one of its two hosts sees it.
  struct Cause {
    std::uint32_t flow = 0;
    bool at_receiver = false;
  };
  struct Flow {
    int line = 0;
    NodeId source = 0;
    NodeId destination = 0;
    std::int64_t bytes = 0;
    Nanos start = 0;
  };
  // Its flows start once all of its causes have happened.
  struct Gate {
    std::vector<Cause> causes;
    std::vector<std::uint32_t> flows;
  };

  std::string file_;
  std::uint32_t nodes_ = 0;
  std::vector<Flow> flows_;
  std::vector<Gate> gates_;
};

}  // namespace cnuas::predict
