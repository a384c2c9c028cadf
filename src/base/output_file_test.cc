#include "base/output_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/text_file.h"

namespace cnuas {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class OutputFileTest : public testing::Test {
 protected:
  OutputFileTest() {
    std::string pattern = fs::temp_directory_path() / "cnuas-output-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    std::ofstream(at("old")) << "old text";
  }
  ~OutputFileTest() override { fs::remove_all(folder_); }

  fs::path at(const char* name) const { return folder_ / name; }
  std::string text(const char* name) const { return read_file(at(name), 1 << 20); }
  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const fs::path& entry : fs::directory_iterator(folder_)) found.insert(entry.filename());
    return found;
  }

 private:
  fs::path folder_;
};

TEST_F(OutputFileTest, ShowsNothingUntilItIsWhole) {
  OutputFile over(at("old")), fresh(at("new"));
  const std::string long_text(200'000, 'x');
  for (OutputFile* file : {&over, &fresh}) {
    for (const std::string& piece : {std::string("<"), long_text, std::string(">")}) file->write(piece);
  }
  EXPECT_THAT(names(), ElementsAre("old"));
  EXPECT_EQ(text("old"), "old text");
  over.commit();
  fresh.commit();
  EXPECT_THAT(names(), ElementsAre("new", "old"));
  EXPECT_EQ(text("old"), "<" + long_text + ">");
  EXPECT_EQ(text("new"), text("old"));
}

TEST_F(OutputFileTest, KeepsAChainOfLinksAndTheMode) {
  fs::permissions(at("old"), fs::perms{0604});
  fs::create_directory(at("below"));
  fs::create_symlink("../old", at("below/near"));
  fs::create_symlink("below/near", at("far"));
  write_file(at("far"), "new");
  EXPECT_TRUE(fs::is_symlink(at("far")) && fs::is_symlink(at("below/near")));
  EXPECT_EQ(text("old"), "new");
  EXPECT_EQ(fs::status(at("old")).permissions(), fs::perms{0604});
}

TEST_F(OutputFileTest, MakesTheFileThatALinkLacks) {
  fs::create_symlink("absent", at("link"));
  write_file(at("link"), "new");
  EXPECT_EQ(text("absent"), "new");
}

TEST_F(OutputFileTest, KeepsHardLinks) {
  fs::create_hard_link(at("old"), at("twin"));
  write_file(at("old"), "new");
  EXPECT_EQ(text("twin"), "new");
}

TEST_F(OutputFileTest, RefusesWhatCannotBeAFile) {
  fs::create_symlink("loop", at("loop"));
  for (const fs::path& path :
       {at("loop"), at("."), at("absent/file"), at("absent/"), at("old/file"), fs::path()})
    EXPECT_THROW(OutputFile{path}, InputError) << path;
}

TEST_F(OutputFileTest, ClearsWhatAKilledWriterLeft) {
  std::ofstream(at(".cnuas-0.partial")) << "left";
  write_file(at("old"), "new");
  EXPECT_THAT(names(), ElementsAre("old"));
}

TEST_F(OutputFileTest, AFailedWriteKeepsTheOlderFile) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{4, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  OutputFile file(at("old"));
  setrlimit(RLIMIT_FSIZE, &small);
  file.write(std::string(200'000, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THROW(file.commit(), Failure);
  EXPECT_EQ(text("old"), "old text");
}

TEST_F(OutputFileTest, ProgressShowsOnlyWhereItCostsNoOlderFile) {
  OutputFile over(at("old")), fresh(at("new"));
  for (const char* row : {"1", "2"}) {
    for (OutputFile* file : {&over, &fresh}) {
      file->write(row);
      file->show_progress();
    }
  }
  EXPECT_EQ(text("new"), "12");
  EXPECT_EQ(text("old"), "old text");
  over.commit();
  EXPECT_EQ(text("old"), "12");
}

TEST_F(OutputFileTest, OneThatFailsDoesNotCostTheOthers) {
  EXPECT_THROW(write_each({[] { write_file("/dev/full", "lost"); }, [&] { write_file(at("old"), "new"); }}),
               Failure);
  EXPECT_EQ(text("old"), "new");
}

}  // namespace
}  // namespace cnuas
