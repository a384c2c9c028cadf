#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "base/random.h"
#include "base/text_file.h"

namespace cnuas {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string saved(const std::string& bytes) {
  std::string path = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

TEST(RandomStream, GivesThePublishedSplitMix64Sequence) {
  RandomStream stream(0);
  EXPECT_EQ(stream.next(), 0xE220'A839'7B1D'CDAF);
  EXPECT_EQ(stream.next(), 0x6E78'9E6A'A1B9'65F4);
}

TEST(TextFile, LosesItsByteOrderMark) { EXPECT_EQ(read_text_file(saved("\xEF\xBB\xBFx = 1"), 100), "x = 1"); }

TEST(TextFile, IsRefusedWithTheReason) {
  EXPECT_THAT([] { read_text_file("/nonexistent", 9); },
              ThrowsMessage<InputError>(HasSubstr("No such file")));
  EXPECT_THAT([] { read_text_file("/", 9); }, ThrowsMessage<InputError>(HasSubstr("directory")));
  EXPECT_THAT([] { read_text_file("/dev/zero", 9); }, ThrowsMessage<InputError>(HasSubstr("limit of 9")));
  EXPECT_THAT([] { read_text_file(saved({'x', '\0'}), 9); }, ThrowsMessage<InputError>(HasSubstr("UTF-16")));
}

}  // namespace
}  // namespace cnuas
