#include "predict/estimate/excerpt.h"

namespace cnuas::predict {
namespace {

// A moment in the excerpt: so long after one of its steps, or after the start.
struct Moment {
  std::uint32_t step = Step::kNone;
  Nanos delay = 0;
};

Program excerpt_of(const Program& program, const std::vector<bool>& kept) {
  Program excerpt;
  std::vector<std::vector<Moment>> waits_for(program.steps.size());
  std::vector<std::uint32_t> ready;
  for (std::uint32_t index = 0; index < program.steps.size(); ++index) {
    if (program.steps[index].predecessors == 0) ready.push_back(index);
  }
  for (std::size_t next = 0; next < ready.size(); ++next) {
    const Step& step = program.steps[ready[next]];
    const std::vector<Moment> before = std::move(waits_for[ready[next]]);
    const bool is_kept = step.operation != Step::kNone && kept[step.operation];
    Moment end = before.empty() ? Moment{} : before.front();
    if (is_kept || before.size() > 1) {
      end = {excerpt.add({.activity = step.activity,
                          .operation = is_kept ? step.operation : Step::kNone,
                          .stream = is_kept ? step.stream : Step::kNone})};
      for (const Moment& moment : before)
        excerpt.order(excerpt.add({.activity = Activity::kCompute, .duration = moment.delay}, moment.step),
                      end.step);
    }
    end.delay += step.duration;
    for (const std::uint32_t successor : step.successors) {
      waits_for[successor].push_back(end);
      if (waits_for[successor].size() == program.steps[successor].predecessors) ready.push_back(successor);
    }
  }
  return excerpt;
}

}  // namespace

Plan excerpt_of(const Plan& plan, const std::vector<bool>& kept) {
  Plan excerpt = plan;
  for (Program& program : excerpt.programs) program = excerpt_of(program, kept);
  return excerpt;
}

}  // namespace cnuas::predict
