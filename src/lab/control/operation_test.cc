#include <gmock/gmock.h>

#include "base/error.h"
#include "lab/control/protocol.h"

namespace cnuas::lab {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Operations, EachHasAResultThatSurvivesTheControlSocket) {
  for (const Operation& operation : operations()) {
    const std::string reply = result_reply(operation, operation.result.make());
    EXPECT_EQ(result_reply(operation, operation.result.from_json(result_in(reply))), reply) << operation.name;
  }
}

TEST(Protocol, CarriesARequestsArguments) {
  const Call call =
      read_request(request_line("fault add", {{"blade", "a0"}, {"delay_ms", 2}, {"down", true}}));
  EXPECT_EQ(call.operation->name, "fault add");
  EXPECT_EQ(to_json(call.arguments), R"({"blade":"a0","delay_ms":2,"down":true})");
}

TEST(Protocol, RefusesAnArgumentOfTheWrongKind) {
  EXPECT_THAT(
      [] {
        read_request(request_line("why", {{"last", 1.5}}));
      },
      ThrowsMessage<InputError>(HasSubstr("'last' must be a whole number")));
}

TEST(Protocol, CarriesTheKindOfAnError) {
  EXPECT_THAT([] { result_in(error_reply("no \"such\"", true)); }, ThrowsMessage<InputError>("no \"such\""));
  EXPECT_THAT([] { result_in(error_reply("broken", false)); }, ThrowsMessage<Failure>("broken"));
}

}  // namespace
}  // namespace cnuas::lab
