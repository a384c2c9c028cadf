// The assembler's last stage: the order of the blocks, what is worked out ahead, and where values live.
#include <algorithm>
#include <array>
#include <set>

#include "gpu/engine/assembler.h"
#include "gpu/engine/handlers.h"

namespace cnuas::gpu {
namespace {

// The scratch area begins with room for a result that is to be blended into its register.
constexpr std::uint32_t kReservedScratchRows = 2;

// Hands out room for registers in one area. Predicates are packed, 32 to a row.
class Shelf {
 public:
  Shelf(Area area, std::uint32_t used_rows) : area_(area), rows_(used_rows) {}

  std::uint32_t rows() const { return rows_; }
  void give_back(Place place, Width width) { spare(width).push_back(place); }

  Place take(Width width) {
    std::vector<Place>& places = spare(width);
    if (places.empty()) {
      const std::uint32_t start = rows_ * sizeof(Row);
      rows_ += width == Width::k64 ? 2 : 1;
      if (rows_ * sizeof(Row) > kMaxRegisterBytes) throw Unsupported{"it has too many registers"};
      for (std::uint32_t index = 0; index < (width == Width::kPredicate ? kLanes : 1); ++index) {
        places.push_back({area_, start + index * 4});
      }
    }
    const Place place = places.back();
    places.pop_back();
    return place;
  }

 private:
  std::vector<Place>& spare(Width width) { return spare_[static_cast<std::size_t>(width)]; }

  Area area_;
  std::uint32_t rows_;
  std::array<std::vector<Place>, 4> spare_;
};

}  // namespace

// A block that only jumps is looked through.
std::vector<Assembler::Label> Assembler::successors(Label label) const {
  constexpr int kMostHops = 8;  // an endless empty loop is all such blocks
  std::vector<Label> targets = blocks_[label].back().targets;
  for (Label& target : targets) {
    for (int hop = 0; hop < kMostHops && blocks_[target].front().targets.size() == 1; ++hop) {
      target = blocks_[target].front().targets[0];
    }
  }
  return targets;
}

// Reverse postorder. The way out of a loop is followed first, which puts it after the loop's body.
std::vector<Assembler::Label> Assembler::depth_first_order(const std::vector<unsigned>& loop_depth) const {
  std::vector<Label> order;
  std::vector<bool> seen(blocks_.size());
  std::vector<Label> path{0};
  seen[0] = true;
  while (!path.empty()) {
    std::vector<Label> next = successors(path.back());
    std::erase_if(next, [&](Label label) { return seen[label]; });
    if (next.empty()) {
      order.push_back(path.back());
      path.pop_back();
    } else {
      path.push_back(loop_depth[next.back()] < loop_depth[next.front()] ? next.back() : next.front());
      seen[path.back()] = true;
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

// Diverged lanes meet again because the earliest always runs first. So a block must come after all that
// lead to it, and what follows a loop after the whole of that loop.
std::vector<Assembler::Label> Assembler::reconvergence_order() const {
  std::vector<unsigned> loop_depth(blocks_.size());
  const std::vector<Label> order = depth_first_order(loop_depth);
  std::vector<std::size_t> rank(blocks_.size());
  std::vector<std::vector<Label>> predecessors(blocks_.size());
  for (std::size_t index = 0; index < order.size(); ++index) {
    rank[order[index]] = index;
    for (const Label next : successors(order[index])) predecessors[next].push_back(order[index]);
  }
  std::vector<std::size_t> counted_for(blocks_.size(), SIZE_MAX);
  for (const Label header : order) {
    for (std::vector<Label> members = predecessors[header]; !members.empty();) {
      const Label member = members.back();
      members.pop_back();
      if (rank[member] < rank[header] || std::exchange(counted_for[member], header) == header) continue;
      ++loop_depth[member];
      members.insert(members.end(), predecessors[member].begin(), predecessors[member].end());
    }
  }
  return depth_first_order(loop_depth);
}

// Nearly every array access is a widening multiply and then an add, which cost less as one op.
void Assembler::fuse_address_arithmetic() {
  std::vector<std::uint32_t> mentions(registers_.size());
  for (const Block& block : blocks_) {
    for (const Step& step : block) {
      for (const Value input : step.inputs) ++mentions[input.id];
      if (!step.result.is_constant()) ++mentions[step.result.id];
    }
  }
  const Handler add = operations_.find("add.u64")->run;
  for (const auto& [separate, fused] :
       {std::pair{"mul.wide.s32", "mad.wide.s32"}, {"mul.wide.u32", "mad.wide.u32"}}) {
    const Handler multiply = operations_.find(separate)->run;
    for (Block& block : blocks_) {
      for (std::size_t index = 0; index + 1 < block.size(); ++index) {
        Step &product = block[index], &sum = block[index + 1];
        if (product.op.run != multiply || sum.op.run != add || sum.inputs[1].id != product.result.id ||
            mentions[product.result.id] != 2) {
          continue;
        }
        sum.op.run = operations_.find(fused)->run;
        sum.inputs = {product.inputs[0], product.inputs[1], sum.inputs[0]};
        product.op.run = nullptr;
      }
      std::erase_if(block, [](const Step& step) { return step.op.run == nullptr; });
    }
  }
}

// Giving a NaN the device's bits takes time, which is spared where the result goes only into more arithmetic.
void Assembler::allow_any_nan() {
  std::set<Handler> blind;
  for (const char* name :
       {"add.f32", "sub.f32", "mul.f32", "fma.f32", "div.f32", "sqrt.f32", "min.f32", "max.f32", "lt.f32",
        "le.f32", "eq.f32", "ne.f32", "cvt.f16.f32", "cvt.bf16.f32"}) {
    blind.insert(operations_.find(name)->run);
  }
  std::vector<bool> seen(registers_.size());
  for (const Block& block : blocks_) {
    for (const Step& step : block) {
      for (const Value input : step.inputs) seen[input.id] = seen[input.id] || !blind.contains(step.op.run);
    }
  }
  for (const std::string name : {"add", "sub", "mul", "fma"}) {
    const Handler exact = operations_.find(name + ".f32")->run,
                  quick = operations_.find(name + ".any_nan.f32")->run;
    for (Block& block : blocks_) {
      for (Step& step : block) {
        if (step.op.run == exact && !seen[step.result.id]) step.op.run = quick;
      }
    }
  }
}

// Pure operations cannot fault, so one may run even if the kernel would not have reached it.
std::array<Assembler::Label, 3> Assembler::hoist(const std::vector<Label>& order) {
  const std::array<Label, 3> prologues{new_label(), new_label(), new_label()};
  for (const Label label : order) {
    for (const Step& step : blocks_[label]) {
      if (!step.result.is_constant()) ++registers_[step.result.id].definitions;
    }
  }
  for (const Label label : order) {
    Block staying;
    for (Step& step : blocks_[label]) {
      const bool movable = step.effect == Effect::kPure && registers_[step.result.id].definitions == 1;
      unsigned variance = movable ? kPerLaunch : kEveryTime;
      for (const Value input : step.inputs) variance |= registers_[input.id].variance;
      if (movable) registers_[step.result.id].variance = static_cast<Variance>(variance);
      (variance == kEveryTime ? staying : blocks_[prologues[variance]]).push_back(std::move(step));
    }
    blocks_[label] = std::move(staying);
  }
  for (const Label label : prologues) {
    blocks_[label].push_back({.op = {.run = handlers::stop}, .effect = Effect::kLeaves});
  }
  return prologues;
}

// A stretch is a run of ops that nothing can interrupt. A value that is born and dies within one goes in
// the scratch area, whose few rows are reused at once and so stay in the first-level cache.
std::uint32_t Assembler::allocate(const std::vector<Label>& order, Function& function) {
  struct Life {
    std::size_t stretch = 0;
    const Step* last = nullptr;
    bool brief = false;
    bool placed = false;
  };
  std::vector<Life> lives(registers_.size());
  std::size_t stretch = 0;
  for (const Label label : order) {
    for (const Step& step : blocks_[label]) {
      const auto mention = [&](Value value, bool defines) {
        Life& life = lives[value.id];
        life.brief = life.last == nullptr ? defines : life.brief && life.stretch == stretch;
        life.stretch = stretch;
        life.last = &step;
      };
      stretch += step.effect == Effect::kParks;
      for (const Value input : step.inputs) mention(input, false);
      if (!step.result.is_constant()) mention(step.result, true);
      stretch += step.effect == Effect::kParks || step.effect == Effect::kLeaves;
    }
  }

  Shelf scratch(kScratchArea, kReservedScratchRows), frame(kFrameArea, 0),
      uniform(kUniformArea, kFixedUniformRows);
  const auto place_of = [&](Value value) {
    Register& held = registers_[value.id];
    if (!held.fixed && !std::exchange(lives[value.id].placed, true)) {
      held.place = (lives[value.id].brief        ? scratch
                    : held.variance <= kPerBlock ? uniform
                                                 : frame)
                       .take(held.width);
    }
    return held.place;
  };
  for (const Label label : order) {
    for (Step& step : blocks_[label]) {
      const auto release_if_last = [&](Value value) {
        Life& life = lives[value.id];
        if (life.brief && life.last == &step) {
          scratch.give_back(registers_[value.id].place, registers_[value.id].width);
          life.last = nullptr;
        }
      };
      std::transform(step.inputs.begin(), step.inputs.end(), step.op.inputs, place_of);
      if (!step.result.is_constant()) {
        step.op.result = place_of(step.result);
        step.op.expendable = lives[step.result.id].brief ? kAllLanes : 0;
        release_if_last(step.result);
      }
      std::for_each(step.inputs.begin(), step.inputs.end(), release_if_last);
    }
  }
  function.frame_rows = frame.rows();
  function.uniform_rows = uniform.rows();
  return scratch.rows();
}

std::uint32_t Assembler::finish(Function& function) {
  fuse_address_arithmetic();
  allow_any_nan();
  std::vector<Label> order = reconvergence_order();
  for (const Label label : order) blocks_[label].back().targets = successors(label);
  std::array<Label, 4> entries{};
  if (function.is_kernel) {
    const std::array<Label, 3> prologues = hoist(order);
    order.insert(order.begin(), prologues.begin(), prologues.end());
    std::copy(prologues.begin(), prologues.end(), entries.begin());
  }
  const std::uint32_t scratch_rows = allocate(order, function);

  std::vector<std::uint32_t> starts(blocks_.size());
  std::size_t count = 0;
  for (const Label label : order) {
    starts[label] = static_cast<std::uint32_t>(std::exchange(count, count + blocks_[label].size()));
  }
  for (const Label label : order) {
    for (Step& step : blocks_[label]) {
      for (std::size_t index = 0; index < step.targets.size(); ++index) {
        step.op.targets[index] = static_cast<std::int32_t>(starts[step.targets[index]] - function.ops.size());
      }
      function.ops.push_back(step.op);
      function.origins.push_back(step.origin);
    }
  }
  for (std::size_t index = 0; index < entries.size(); ++index)
    function.entries[index] = starts[entries[index]];
  return scratch_rows;
}

}  // namespace cnuas::gpu
