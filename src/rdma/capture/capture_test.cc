#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "rdma/capture/capture_reader.h"
#include "rdma/capture/pcap_format.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma {
namespace {

using namespace std::chrono_literals;

TEST(Capture, WhatIsWrittenIsReadBack) {
  const std::string path = testing::TempDir() + "cnuas-capture-" + std::to_string(getpid());
  const std::vector<std::uint8_t> frame{1, 2, 3, 4, 5};
  for (const LinkLayer link_layer : {LinkLayer::kEthernet, LinkLayer::kInfiniBand}) {
    std::vector<std::uint8_t> file;
    append_pcap_header(file, link_layer);
    const std::chrono::system_clock::time_point start(1'700'000'000s);
    for (const auto when : {start, start + 1500ms}) append_pcap_record(file, link_layer, when, frame);
    std::ofstream(path).write(reinterpret_cast<const char*>(file.data()), std::ssize(file));

    CaptureReader reader(path);
    ASSERT_TRUE(reader.next());
    const auto second = reader.next();
    ASSERT_TRUE(second);
    EXPECT_EQ(second->time, 1500ms);
    EXPECT_EQ(second->link_layer, link_layer);
    EXPECT_THAT(frame, testing::ElementsAreArray(second->bytes));
    EXPECT_FALSE(reader.next());
  }
  std::filesystem::remove(path);
}

TEST(Capture, FramesFromRealAdaptersEmitToTheSameBytes) {
  const std::filesystem::path folder = "../shared/rdma/captures";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "the third-party captures are not at " << folder;
  std::map<LinkLayer, int> checked;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".pcap") continue;
    CaptureReader reader(file.path());
    while (const auto frame = reader.next()) {
      SCOPED_TRACE(file.path().string() + " frame " + std::to_string(frame->number));
      Packet packet;
      const ParseResult result = parse(frame->bytes, frame->link_layer, packet);
      if (result == ParseResult::kNotRdma) continue;  // RoCEv1
      ASSERT_EQ(result, ParseResult::kOk);
      const Frame again = emit(packet);
      EXPECT_THAT(std::vector(again.bytes().begin(), again.bytes().end()),
                  testing::ElementsAreArray(frame->bytes));
      ++checked[frame->link_layer];
    }
  }
  EXPECT_EQ(checked[LinkLayer::kEthernet], 108);
  EXPECT_EQ(checked[LinkLayer::kInfiniBand], 43);
}

}  // namespace
}  // namespace cnuas::rdma
