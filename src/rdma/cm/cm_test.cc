#include <gmock/gmock.h>

#include <filesystem>

#include "rdma/capture/capture_reader.h"
#include "rdma/cm/test_blades.h"

namespace cnuas::rdma::cm {
namespace {

using enum EventKind;
using enum MessageType;
using testing::ElementsAre;
using testing::IsEmpty;
using Data = std::vector<std::uint8_t>;

Data padded(Data data, std::size_t size) {
  data.resize(size);
  return data;
}

int errno_of(const std::function<void()>& command) {
  try {
    command();
  } catch (const VerbError& error) {
    return error.code();
  }
  return 0;
}

class Cm : public testing::TestWithParam<LinkLayer>, public TwoBlades {
 protected:
  Cm() : TwoBlades(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(, Cm, testing::Values(LinkLayer::kEthernet, LinkLayer::kInfiniBand),
                         [](const auto& test) { return test.index == 0 ? "Roce" : "InfiniBand"; });

TEST_P(Cm, ConnectsWithPrivateDataAndMatchingQueuePairAttributes) {
  listen();
  User& caller = routed();
  caller.id->connect({.qp = 17,
                      .responder_resources = 2,
                      .initiator_depth = 5,
                      .retry_count = 9,
                      .rnr_retry_count = 3,
                      .vendor_id = 0xA1B2C3,
                      .private_data = {1, 2, 3}});
  settle();
  User& callee = requests.at(0);
  const Terms offered = callee.events.at(0).terms;
  EXPECT_EQ(offered.private_data, padded({1, 2, 3}, 56));
  EXPECT_EQ(offered.responder_resources, 5);
  EXPECT_EQ(offered.initiator_depth, 2);
  EXPECT_EQ(offered.vendor_id, 0xA1B2C3);
  EXPECT_EQ(callee.id->local(), at(kServerIp, kPort));
  EXPECT_EQ(callee.id->peer(), caller.id->local());

  callee.id->accept({.qp = 18,
                     .responder_resources = 4,
                     .initiator_depth = 1,
                     .rnr_retry_count = 6,
                     .vendor_id = 0xD4E5F6,
                     .private_data = {9}});
  settle();
  ASSERT_THAT(caller.kinds(), ElementsAre(kConnectResponse));
  EXPECT_EQ(caller.events[0].terms.private_data, padded({9}, 196));
  EXPECT_EQ(caller.events[0].terms.vendor_id, 0xD4E5F6);
  const ibv_qp_attr ours = caller.id->qp_attributes(IBV_QPS_RTR).values;
  const ibv_qp_attr theirs = callee.id->qp_attributes(IBV_QPS_RTR).values;
  EXPECT_EQ(ours.dest_qp_num, 18);
  EXPECT_EQ(theirs.dest_qp_num, 17);
  EXPECT_EQ(ours.sq_psn, theirs.rq_psn);
  EXPECT_EQ(theirs.sq_psn, ours.rq_psn);
  EXPECT_EQ(ours.max_rd_atomic, 4);
  EXPECT_EQ(ours.max_dest_rd_atomic, 1);
  EXPECT_EQ(theirs.retry_cnt, 7);
  EXPECT_EQ(ours.rnr_retry, 6);
  EXPECT_EQ(theirs.rnr_retry, 3);
  EXPECT_EQ(theirs.timeout, 19);
  if (layer == LinkLayer::kEthernet) {
    EXPECT_EQ(Gid::from_bytes(theirs.ah_attr.grh.dgid.raw), Gid::from_ipv4(kClientIp));
    EXPECT_EQ(theirs.ah_attr.grh.sgid_index, 1);
  } else {
    EXPECT_EQ(theirs.ah_attr.dlid, 1);
    EXPECT_EQ(theirs.ah_attr.is_global, 0);
  }

  caller.id->confirm();
  scheduler.run_for(kAllRetries);
  EXPECT_THAT(callee.kinds(), ElementsAre(kConnectRequest, kEstablished));
  EXPECT_THAT(dialogue(), ElementsAre(kReq, kRep, kRtu));
}

TEST_P(Cm, DisconnectsWhenThePeerAnswersAndThenLeavesTimeWait) {
  auto [caller, callee] = connected();
  caller.id->disconnect();
  settle();
  EXPECT_THAT(callee.kinds(), ElementsAre(kDisconnected));
  EXPECT_THAT(caller.kinds(), IsEmpty());
  callee.id->disconnect();
  scheduler.run_for(3s);
  EXPECT_THAT(caller.kinds(), ElementsAre(kDisconnected, kTimewaitExit));
  EXPECT_THAT(callee.kinds(), ElementsAre(kDisconnected, kTimewaitExit));
  EXPECT_THAT(dialogue(), ElementsAre(kDreq, kDrep));
}

TEST_P(Cm, CrossingDisconnectsGiveOneEventEach) {
  auto [caller, callee] = connected();
  caller.id->disconnect();
  callee.id->disconnect();
  scheduler.run_for(kAllRetries);
  EXPECT_THAT(caller.kinds(), ElementsAre(kDisconnected, kTimewaitExit));
  EXPECT_THAT(callee.kinds(), ElementsAre(kDisconnected, kTimewaitExit));
}

TEST_P(Cm, APeerThatGoesAwayDisconnectsEvenIfItsFirstWordIsLost) {
  auto [caller, callee] = connected();
  drop(kDreq);
  callee.id.reset();
  scheduler.run_for(5s);
  EXPECT_THAT(caller.kinds(), ElementsAre(kDisconnected));
}

TEST_P(Cm, ALostDrepIsSentAgainAfterTheConnectionIsForgotten) {
  auto [caller, callee] = connected();
  drop(kDrep);
  caller.id->disconnect();
  settle();
  callee.id.reset();
  scheduler.run_for(3s);
  EXPECT_EQ(server.manager.conversation_count(), 0);
  scheduler.run_for(4s);
  ASSERT_THAT(caller.kinds(), ElementsAre(kDisconnected));
  EXPECT_EQ(caller.events[0].status, 0);
}

TEST_P(Cm, ADisconnectThatNobodyAnswersTimesOut) {
  auto [caller, callee] = connected();
  drop(kDreq, 99);
  caller.id->disconnect();
  scheduler.run_for(kAllRetries);
  ASSERT_THAT(caller.kinds(), ElementsAre(kDisconnected, kTimewaitExit));
  EXPECT_EQ(caller.events[0].status, -ETIMEDOUT);
}

TEST_P(Cm, RejectsForWantOfAListener) {
  User& caller = calling();
  ASSERT_THAT(caller.kinds(), ElementsAre(kRejected));
  EXPECT_EQ(caller.events[0].status, 8);
  EXPECT_EQ(server.manager.conversation_count(), 0);
}

TEST_P(Cm, ARequestWaitsASecondForABoundPortToListen) {
  User& bound = server.user();
  bound.id->bind(at(0, kPort));
  User& too_early = calling();
  scheduler.run_for(900ms);
  calling().id.reset();
  User& in_time = calling();
  scheduler.run_for(200ms);
  EXPECT_THAT(too_early.kinds(), ElementsAre(kRejected));
  bound.id.reset();
  listen();
  settle();
  EXPECT_THAT(in_time.kinds(), IsEmpty());
  ASSERT_EQ(requests.size(), 1);
  EXPECT_EQ(requests[0].id->peer(), in_time.id->local());
}

TEST_P(Cm, ALostRejectionIsRepeatedWithItsPrivateData) {
  listen();
  User& caller = calling();
  drop(kRej);
  requests.at(0).id->reject(RejectReason::kConsumerDefined, Data{4, 2});
  scheduler.run_for(kAllRetries);
  ASSERT_THAT(caller.kinds(), ElementsAre(kRejected));
  EXPECT_EQ(caller.events[0].status, 28);
  EXPECT_EQ(caller.events[0].terms.private_data, padded({4, 2}, 148));
  EXPECT_THAT(dialogue(), ElementsAre(kReq, kRej, kReq, kRej));
  EXPECT_EQ(requests.size(), 1);
}

TEST_P(Cm, ACallerThatGivesUpWithdrawsItsRequest) {
  listen();
  calling().id.reset();
  settle();
  EXPECT_EQ(requests.at(0).events.at(1).status, 4);
  EXPECT_EQ(errno_of([&] { requests[0].id->accept({}); }), EINVAL);
}

TEST_P(Cm, WhatIsRefusedAfterAWithdrawalIsBlamedOnThePeer) {
  listen();
  calling().id.reset();
  settle();
  Identifier& late = *requests.at(0).id;
  const auto blames_the_peer =
      testing::Throws<VerbError>(testing::Property(&VerbError::cause, Cause::kPeerGone));
  EXPECT_THAT([&] { late.qp_attributes(IBV_QPS_INIT); }, blames_the_peer);
  EXPECT_THAT([&] { late.accept({}); }, blames_the_peer);
  EXPECT_THAT([&] { late.reject(RejectReason::kConsumerDefined, {}); }, blames_the_peer);
}

TEST_P(Cm, SixteenUnansweredRequestsMakeThePeerUnreachable) {
  drop(kReq, 99);
  User& caller = calling();
  scheduler.run_for(100s);
  EXPECT_THAT(caller.kinds(), IsEmpty());
  scheduler.run_for(5s);
  ASSERT_THAT(caller.kinds(), ElementsAre(kUnreachable));
  EXPECT_EQ(caller.events[0].status, -ETIMEDOUT);
  EXPECT_EQ(sent.size(), 16);
}

TEST_P(Cm, ARequestWaitsForAListenerThatHasJustClosedToReturn) {
  listen().id.reset();
  User& in_time = calling();
  scheduler.run_for(500ms);
  User& returned = listen();
  settle();
  EXPECT_THAT(in_time.kinds(), IsEmpty());
  EXPECT_EQ(requests.size(), 1);

  requests.clear();
  returned.id.reset();
  scheduler.run_for(5s);
  EXPECT_THAT(calling().kinds(), ElementsAre(kRejected));
}

TEST_P(Cm, ASlowListenerAsksForTime) {
  listen();
  User& caller = calling();
  scheduler.run_for(70s);
  EXPECT_THAT(dialogue(), ElementsAre(kReq, kReq, kMra));
  scheduler.run_for(60s);
  requests.at(0).id->accept({});
  settle();
  EXPECT_THAT(caller.kinds(), ElementsAre(kConnectResponse));
}

TEST_P(Cm, ALostRtuIsRepeatedOrMadeUpForByData) {
  listen();
  for (const bool notify : {false, true}) {
    User& caller = calling();
    sent.clear();
    drop(kRtu);
    requests.back().id->accept({.qp = notify ? 1U : 2U});
    settle();
    caller.id->confirm();
    if (notify) requests.back().id->notify_established();
    scheduler.run_for(kAllRetries);
    EXPECT_THAT(requests.back().kinds(), ElementsAre(kConnectRequest, kEstablished));
    EXPECT_EQ(dialogue(), notify ? std::vector({kRep, kRtu}) : std::vector({kRep, kRtu, kRep, kRtu}));
  }
}

TEST_P(Cm, AFullBacklogMakesTheCallerAskAgain) {
  listen();
  has_room = false;
  User& caller = calling();
  EXPECT_THAT(requests, IsEmpty());
  has_room = true;
  scheduler.run_for(7s);
  EXPECT_EQ(requests.size(), 1);
  EXPECT_THAT(caller.kinds(), IsEmpty());
}

TEST_P(Cm, AQueuePairThatConnectsTwiceEndsItsStaleConnection) {
  auto [caller, callee] = connected();
  User& second = routed();
  second.id->connect({.qp = callee.id->qp_attributes(IBV_QPS_RTR).values.dest_qp_num});
  settle();
  EXPECT_EQ(second.events.at(0).status, 10);
  EXPECT_THAT(caller.kinds(), ElementsAre(kDisconnected));
}

TEST_P(Cm, AQueuePairMayConnectAgainOnceItsPeerHasGone) {
  auto [caller, callee] = connected();
  const std::uint32_t qp = callee.id->qp_attributes(IBV_QPS_RTR).values.dest_qp_num;
  callee.id.reset();
  routed().id->connect({.qp = qp});
  settle();
  EXPECT_EQ(requests.size(), 2);
}

TEST_P(Cm, AnAddressThatNobodyHasTimesOutWhenTheCallerSaid) {
  User& caller = client.user();
  caller.id->resolve_address({}, at(kServerIp + 1, kPort), 2500ms);
  scheduler.run_for(2499ms);
  EXPECT_THAT(caller.kinds(), IsEmpty());
  scheduler.run_for(2ms);
  ASSERT_THAT(caller.kinds(), ElementsAre(kAddressError));
  EXPECT_EQ(caller.events[0].status, -ETIMEDOUT);
}

TEST_P(Cm, LooksUpADatagramServiceThoughTheAnswerIsLost) {
  listen(at(0, kPort), PortSpace::kUdp);
  User& caller = routed(at(kServerIp, kPort), PortSpace::kUdp);
  drop(kSidrRep);
  caller.id->connect({.private_data = {7}});
  settle();
  EXPECT_EQ(requests.at(0).events.at(0).terms.private_data, padded({7}, 180));
  requests[0].id->accept({.qp = 44, .private_data = {8}});
  requests[0].id.reset();
  scheduler.run_for(5s);
  ASSERT_THAT(caller.kinds(), ElementsAre(kEstablished));
  EXPECT_EQ(caller.events[0].terms.qp, 44);
  EXPECT_EQ(caller.events[0].terms.qkey, 0x01234567);
  EXPECT_EQ(caller.events[0].terms.private_data, padded({8}, 136));
  EXPECT_EQ(requests.size(), 1);
}

TEST_P(Cm, ADatagramServiceThatIsNotThereIsUnreachable) {
  listen();  // the same port, in the other space
  User& caller = routed(at(kServerIp, kPort), PortSpace::kUdp);
  caller.id->connect({});
  settle();
  ASSERT_THAT(caller.kinds(), ElementsAre(kUnreachable));
  EXPECT_EQ(caller.events[0].status, 1);
}

TEST_P(Cm, ConnectsOverIpv6AndKeepsFamiliesApartOnRequest) {
  listen();
  const Endpoint six{Family::kIpv6, server.nic.port().gids()[0], kPort};
  User& refused = routed(six);
  refused.id->connect({});
  settle();
  EXPECT_EQ(refused.events.at(0).status, 28);

  User& both = server.user();
  EXPECT_EQ(errno_of([&] { both.id->bind({Family::kIpv6, {}, kPort}); }), EADDRNOTAVAIL);
  listen({Family::kIpv6, {}, kPort + 1});
  routed({Family::kIpv6, six.host, kPort + 1}).id->connect({.qp = 1});
  routed(at(kServerIp, kPort + 1)).id->connect({.qp = 2});
  settle();
  EXPECT_EQ(requests.at(0).id->peer().host, client.nic.port().gids()[0]);
  EXPECT_EQ(requests.at(1).id->peer().family, Family::kIpv4);
}

TEST_P(Cm, PrivateDataThatIsTooLongCanBeMendedInARequestButRejectsAnAcceptance) {
  listen();
  User& caller = routed();
  EXPECT_EQ(errno_of([&] { caller.id->connect({.private_data = Data(57)}); }), EINVAL);
  caller.id->connect({.private_data = Data(56, 1)});
  settle();
  EXPECT_EQ(requests.at(0).events.at(0).terms.private_data, Data(56, 1));
  EXPECT_EQ(errno_of([&] { requests[0].id->accept({.private_data = Data(197)}); }), EINVAL);
  EXPECT_THAT(dialogue(), ElementsAre(kReq, kRej));
}

TEST_P(Cm, PortsFollowLinuxsRules) {
  const auto bind = [&](const Endpoint& local, bool shares = false) {
    User& user = server.user();
    user.id->set_shares_port(shares);
    return errno_of([&] { user.id->bind(local); });
  };
  EXPECT_EQ(bind(at(kServerIp, 1023)), EACCES);
  EXPECT_EQ(bind(at(kClientIp, 1024)), EADDRNOTAVAIL);
  EXPECT_EQ(bind(at(kServerIp, 1024)), 0);
  EXPECT_EQ(bind(at(0x7F00'0001, 1024)), EADDRINUSE);
  EXPECT_EQ(bind(at(0, 1024)), EADDRNOTAVAIL);
  EXPECT_EQ(bind(at(kServerIp, 1025), true), 0);
  EXPECT_EQ(bind(at(kServerIp, 1025), true), 0);
  EXPECT_EQ(errno_of([&] { server.users.back().id->listen({}); }), EADDRINUSE);
  server.users.clear();
  EXPECT_EQ(bind(at(0, 1024)), 0);
}

TEST_P(Cm, MalformedRequestsAreRejectedOrCounted) {
  listen();
  calling();
  const Message good = sent.at(0);
  std::uint32_t number = 0;
  const auto reason_for = [&](Message request) {
    ++number;
    inject(request.set(kSenderId, number).set(req::kQp, number));
    return static_cast<int>(sent.back().get(rej::kReason));
  };
  EXPECT_EQ(reason_for(Message(good).set(req::kTransport, TransportService{2})), 9);
  EXPECT_EQ(reason_for(Message(good).set(req::kReceiverGid, Data(16, 7))), 12);
  EXPECT_EQ(reason_for(Message(good).set(req::kMtu, 6)), 26);
  EXPECT_EQ(reason_for(Message(good).set(req::kPrivateData, Data{0, 0x50})), 28);
  inject(Message(MessageType{0x99}, 1));
  EXPECT_EQ(server.nic.port().counters()[NicCounter::kDropMalformed], 1);
  EXPECT_EQ(requests.size(), 1);
}

TEST_P(Cm, EveryConnectionOpensAndClosesOnceOverABadCableAndNothingIsLeft) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    TwoBlades pair(layer, seed);
    pair.cable.set_impairments({.loss = 0.15, .duplication = 0.2, .reordering = 0.2, .corruption = 0.05});
    pair.listen();
    User& caller = pair.calling();
    ASSERT_TRUE(pair.until([&] { return !pair.requests.empty(); }));
    User& callee = pair.requests[0];
    callee.id->accept({.qp = 1});
    ASSERT_TRUE(pair.until([&] { return caller.last_is(kConnectResponse); }));
    caller.id->confirm();
    ASSERT_TRUE(pair.until([&] { return callee.last_is(kEstablished); }));
    User& first = seed % 2 == 0 ? caller : callee;
    User& second = seed % 2 == 0 ? callee : caller;
    first.id->disconnect();
    ASSERT_TRUE(pair.until([&] { return second.last_is(kDisconnected); }));
    second.id->disconnect();
    pair.scheduler.run_for(kAllRetries);
    EXPECT_THAT(caller.kinds(), ElementsAre(kConnectResponse, kDisconnected, kTimewaitExit));
    EXPECT_THAT(callee.kinds(), ElementsAre(kConnectRequest, kEstablished, kDisconnected, kTimewaitExit));
    EXPECT_EQ(pair.requests.size(), 1);
    caller.id.reset();
    callee.id.reset();
    pair.settle();
    EXPECT_EQ(pair.client.manager.conversation_count() + pair.server.manager.conversation_count(), 0);
  }
}

TEST(CmOnInfiniBand, NativeAddressesLeaveAllThePrivateDataToTheUser) {
  TwoBlades pair(LinkLayer::kInfiniBand);
  constexpr std::uint64_t kPrefix = service_prefix_of(PortSpace::kTcp);
  EXPECT_EQ(errno_of([&] {
              pair.server.user().id->bind({Family::kInfiniBand, {}, 0x404, kPrefix << 32});
            }),
            EPROTONOSUPPORT);
  pair.listen({Family::kInfiniBand, {}, 0x404, kPrefix});
  pair.routed({Family::kInfiniBand, pair.server.nic.port().gids()[0], 0x404, kPrefix})
      .id->connect({.private_data = Data(92, 5)});
  pair.settle();
  EXPECT_EQ(pair.sent.at(0).get(req::kServiceId), 0x0106'0404);
  EXPECT_EQ(pair.requests.at(0).events.at(0).terms.private_data, Data(92, 5));
  EXPECT_EQ(pair.requests[0].id->peer().host, pair.client.nic.port().gids()[0]);
}

TEST(CmOnInfiniBand, ARouteThatNoAdministratorAnswersForTimesOut) {
  TwoBlades pair(LinkLayer::kInfiniBand);
  User& caller = pair.client.user();
  caller.id->resolve_address({}, at(kServerIp, kPort), 1s);
  caller.id->resolve_route(1s);
  pair.scheduler.run_for(2s);
  ASSERT_THAT(caller.kinds(), ElementsAre(kAddressResolved, kRouteError));
  EXPECT_EQ(caller.events[1].status, -ETIMEDOUT);
}

// Takes out what each host picks for itself: its numbers, its GUID, its rate and its patience.
Message::Datagram comparable(Message message) {
  const MessageType type = message.type();
  message.set(Field<std::uint64_t>{-16}, 0).set(kSenderId, 0).set(kReceiverId, 0);
  if (type == kReq) {
    message.set(req::kSenderGuid, 0).set(req::kStartingPsn, 0).set(req::kFlowLabel, 0).set(req::kRate, 0);
    message.set(req::kSenderResponseTime, 0).set(req::kReceiverResponseTime, 0);
  }
  if (type == kRep) message.set(rep::kSenderGuid, 0).set(rep::kStartingPsn, 0).set(rep::kAckDelay, 0);
  return message.datagram();
}

TEST(CmOnRoce, SaysWhatRealAdaptersSaidInTheSameSession) {
  const std::string file = "../shared/rdma/captures/rocev2-hw-cm-send-write-read.pcap";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << "the third-party capture is not at " << file;
  std::vector<Message> real;
  CaptureReader reader(file);
  while (const auto frame = reader.next()) {
    if (const auto message = TwoBlades::message_in(frame->bytes, frame->link_layer)) real.push_back(*message);
  }

  TwoBlades pair;
  pair.listen();
  User& caller = pair.client.user();
  caller.id->resolve_address(at(kClientIp, 0xC7FE), at(kServerIp, kPort), 1s);
  pair.settle();
  caller.id->resolve_route(1s);
  caller.id->connect({.qp = 0x139, .responder_resources = 3, .initiator_depth = 3, .retry_count = 3});
  pair.settle();
  pair.requests.at(0).id->accept({.qp = 0x169, .responder_resources = 3, .initiator_depth = 3});
  pair.settle();
  caller.id->confirm();
  caller.id->disconnect();
  pair.settle();
  pair.requests[0].id->disconnect();

  ASSERT_THAT(pair.dialogue(), ElementsAre(kReq, kRep, kRtu, kDreq, kDrep));
  for (std::size_t i = 0; i < pair.sent.size(); ++i)
    EXPECT_EQ(comparable(pair.sent[i]), comparable(real.at(i))) << i;

  // The real request is understood too.
  pair.inject(real[0]);
  const ibv_qp_attr attributes = pair.requests.at(1).id->qp_attributes(IBV_QPS_RTS).values;
  EXPECT_EQ(attributes.sq_psn, 0xF045D0);
  EXPECT_EQ(attributes.dest_qp_num, 0x139);
  EXPECT_EQ(pair.requests[1].id->peer(), at(kClientIp, 0xC7FE));
}

}  // namespace
}  // namespace cnuas::rdma::cm
