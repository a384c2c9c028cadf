#include "lab/running/lab.h"

#include "base/error.h"
#include "lab/power/management.h"

namespace cnuas::lab {

Lab::Lab(os::EventLoop& loop, LabPlan plan, LabDirectory directory)
    : loop_(loop),
      plan_(std::move(plan)),
      directory_(std::move(directory)),
      subnet_(plan_.network == Network::kLoopback ? claim_loopback_subnet() : SubnetClaim{kWireSubnet}),
      management_(plan_.manage.enabled
                      ? std::make_unique<Management>(loop_, directory_, fabric_, blades_, accelerators_)
                      : nullptr) {}

Lab::~Lab() = default;

Management& Lab::management() {
  if (!management_) throw Failure("this lab has no power shelves or BMCs; start it with `cnuas up --manage`");
  return *management_;
}

}  // namespace cnuas::lab
