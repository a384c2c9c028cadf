// The reference lab's fabric in virtual time, with a queue pair on a blade of each rack:
//
//   a0 --- switch a --- switch b --- b0        a1 is a bystander on switch a
#include "lab/why/journal.h"

#include "lab/plan/lab_file.h"
#include "rdma/nic/test_bench.h"

namespace cnuas::lab {
namespace {

using namespace std::chrono_literals;
using rdma::Cause;
using rdma::test::Node;
using rdma::test::Options;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t kUplink = 8;

class Why : public testing::Test {
 protected:
  explicit Why(rdma::LinkLayer layer = rdma::LinkLayer::kEthernet)
      : plan(load_plan({.link_layer = layer, .blades = {"a0", "a1", "b0"}})) {
    for (rdma::Nic& adapter : fabric.adapters()) nodes.emplace_back(adapter, Options{});
    settle();
  }

  Node& a0() { return nodes[0]; }
  Node& a1() { return nodes[1]; }
  Node& b0() { return nodes[2]; }
  void connect(const Options& at_a0 = {}, const Options& at_b0 = {}) {
    a0().connect_to(b0(), at_a0);
    b0().connect_to(a0(), at_b0);
  }
  // Longer than seven retries take.
  void settle() { scheduler.run_for(3s); }
  void write(std::uint32_t length = 64) {
    a0().post(IBV_WR_RDMA_WRITE, length);
    settle();
  }

  // The newest entry about a0. Throws if there is none.
  JournalEntry verdict() { return *journal.entries_of({plan.blades.data(), 0}).at(entries_on_a0() - 1); }
  std::size_t entries_on_a0() { return journal.entries_of({plan.blades.data(), 0}).size(); }

  Scheduler scheduler;
  LabPlan plan;
  std::deque<Node> nodes;
  Fabric fabric{scheduler, plan, 0x7F2A'0000};
  Journal journal{fabric};
};

class WhyOnInfiniBand : public Why {
 protected:
  WhyOnInfiniBand() : Why(rdma::LinkLayer::kInfiniBand) {}
};

TEST_F(Why, SaysNothingOfAWriteThatArrives) {
  connect();
  write();
  EXPECT_THAT(a0().sent.statuses(), testing::ElementsAre(IBV_WC_SUCCESS));
  EXPECT_THAT(journal.entries(), IsEmpty());
}

TEST_F(Why, NamesTheSwitchPortThatIsDown) {
  connect();
  fabric.switch_named("b").port(kUplink).set_enabled(false);
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kLinkDown);
  EXPECT_THAT(verdict().finding.remedy, HasSubstr("cnuas switch link b 8 up"));
}

TEST_F(Why, BlamesAnInjectedFaultAndNotTheEnds) {
  connect();
  const std::uint32_t id = fabric.faults().add(fabric.adapter(plan.blades[2], 0),
                                               {.effect = rdma::FaultSpec::Effect::kDamage, .loss = 1});
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kInjectedFault);
  EXPECT_THAT(verdict().finding.why, HasSubstr("on b0 rxe0 has dropped 8"));
  EXPECT_THAT(verdict().finding.remedy, HasSubstr("--id " + std::to_string(id)));
}

TEST_F(Why, SeesThatThePeerIsStillInInit) {
  a0().connect_to(b0(), {});
  b0().connect_to(a0(), {}, IBV_QPS_INIT);
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kPeerNotReady);
  EXPECT_THAT(verdict().finding.why, HasSubstr("still in INIT"));
}

TEST_F(Why, FindsThePeerThatWasMeantWhenTheAddressIsAnothers) {
  a0().connect_to(a1(), {});
  b0().connect_to(a0(), {});
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kWrongGid);
  EXPECT_EQ(verdict().finding.peer.value().adapter.name(), "b0 rxe0");
  EXPECT_THAT(verdict().finding.remedy, HasSubstr("GID 127.42.1.1"));
}

TEST_F(Why, ComparesTheFirstSequenceNumbersOfBothEnds) {
  connect({.first_psn = 0x500}, {.first_psn = 0x100});
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kWrongPsn);
  EXPECT_THAT(verdict().finding.why, HasSubstr("rq_psn of 0x100, but this end an sq_psn of 0x500"));
}

TEST_F(Why, ComparesThePathMtusOfBothEnds) {
  connect({.mtu = IBV_MTU_4096}, {.mtu = IBV_MTU_1024});
  write(8192);
  EXPECT_EQ(verdict().finding.cause, Cause::kUnequalMtu);
  EXPECT_THAT(verdict().finding.remedy, HasSubstr("IBV_MTU_1024"));
}

TEST_F(Why, GivesTheRequesterTheReasonThatOnlyTheResponderKnows) {
  connect();
  a0().peer_key ^= 0xFF00;
  write();
  EXPECT_EQ(verdict().mishap.status, IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(verdict().finding.cause, Cause::kBadKey);
  EXPECT_THAT(verdict().finding.why, HasSubstr("At the other end"));
}

TEST_F(Why, TellsAPeerThatHasGoneFromOneThatNeverWas) {
  connect();
  write();
  b0().nic.destroy_qp(b0().qp);
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kPeerGone);
}

TEST_F(Why, ShowsAHangOnceHoweverOftenItIsAskedAndSeesItEnd) {
  connect();
  a0().post(IBV_WR_SEND, 64);
  settle();
  const JournalEntry hang = verdict();
  EXPECT_EQ(hang.finding.cause, Cause::kEndlessRnr);
  EXPECT_TRUE(hang.ongoing);
  settle();
  EXPECT_EQ(verdict().id, hang.id);

  b0().post_receive(64);
  settle();
  EXPECT_THAT(journal.entries(), testing::Each(testing::Field(&JournalEntry::ongoing, false)));
}

TEST_F(Why, CountsARepeatedRefusalAndKeepsOnlyTheNewestEntries) {
  const auto refuse = [this] {
    try {
      a0().move_to(IBV_QPS_RTS);
    } catch (const rdma::VerbError& refusal) {
      a0().nic.record_refusal({.verb = "ibv_modify_qp"}, refusal);
    }
  };
  refuse();
  refuse();
  ASSERT_EQ(entries_on_a0(), 1U);
  EXPECT_EQ(verdict().repeats, 1U);

  for (std::size_t count = 0; count < Journal::kEntriesKept; ++count) {
    scheduler.run_for(1s);
    refuse();
  }
  EXPECT_EQ(journal.entries().size(), Journal::kEntriesKept);
  EXPECT_EQ(journal.entries().front().id, 2U);
}

TEST_F(WhyOnInfiniBand, FindsThePeerThatWasMeantWhenTheLidIsAnothers) {
  a0().connect_to(a1(), {});
  b0().connect_to(a0(), {});
  write();
  EXPECT_EQ(verdict().finding.cause, Cause::kWrongLid);
  EXPECT_THAT(verdict().finding.remedy,
              HasSubstr("LID " + std::to_string(raw(b0().nic.port().settings().lid))));
}

}  // namespace
}  // namespace cnuas::lab
