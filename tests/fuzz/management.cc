// Management datagrams: spoiled requests to the agents and the administrator, spoiled answers to the subnet
// manager's sweep, and spoiled messages between two connection managers.
#include "fabric.h"
#include "rdma/cm/identifier.h"
#include "rdma/nic/verb_error.h"
#include "tamperer.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace rdma;
using namespace rdma::subnet;

struct Adapters {
  explicit Adapters(LinkLayer link_layer) {
    for (const std::uint8_t number : {1, 2}) nics.emplace_back(scheduler, adapter_config(link_layer, number));
  }

  Scheduler scheduler;
  std::deque<Nic> nics;
};

void damage_subnet(Input& input) {
  Adapters adapters(LinkLayer::kInfiniBand);
  auto& [scheduler, nics] = adapters;
  Fabric fabric(scheduler, nics[0], nics[1], input.pick<std::size_t>({1, 2}));
  Tamperer near_asker(nics[0].port().cable(), LinkLayer::kInfiniBand, input);
  Tamperer near_manager(fabric.switches[0].port(1), LinkLayer::kInfiniBand, input);
  const bool in_first_sweep = input.one_in(2);
  if (in_first_sweep) near_manager.aim(64);
  fabric.bring_up(in_first_sweep);

  Buffer last_answer;
  MadAddress last_peer;
  const auto keep_answer = [&](MadMessage message) {
    CNUAS_CHECK(is_response(read_as<MadHeader>(message.bytes).method));
    last_answer = std::move(message.bytes);
    last_peer = message.peer;
  };
  MadAgent asker(fabric.nodes[0].mads(), {.rmpp = AgentSpec::Rmpp::kByPort,
                                          .on_message = keep_answer,
                                          .on_timeout = [](const MadAddress&, const MadHeader&) {}});
  const auto ask = [&](MadMessage request) {
    input.spoil(request.bytes);
    succeeds<VerbError>([&] { asker.send(std::move(request), {100ms, 1}); });
  };
  while (input.has_step()) {
    Tamperer& tamperer = input.one_in(2) ? near_manager : near_asker;
    switch (input.below(8)) {
      case 0: tamperer.aim(); continue;
      case 1: tamperer.replay(); break;
      case 2:
        tamperer.aim(64);
        fabric.manager->request_sweep();
        break;
      case 3:  // as tools do: get, change a field, and set
        if (last_answer.size() != kMadSize) continue;
        last_answer[offsetof(MadHeader, method)] = static_cast<std::uint8_t>(Method::kSet);
        std::fill_n(&last_answer[offsetof(MadHeader, status)], 3, 0);  // and the hop pointer
        input.spoil(MutableBytes(last_answer).subspan(offsetof(Smp, data), sizeof(SmpData)));
        ask({last_peer, last_answer});
        break;
      default: ask(make_request(input));
    }
    let_time_pass(scheduler, input);
  }
}

void act_on(cm::Identifier& identifier, Input& input) {
  const cm::Terms terms{.qp = 2 + input.below(4), .private_data = Buffer(input.pick<std::size_t>({0, 56}))};
  switch (input.below(8)) {
    case 0:
    case 1: return identifier.accept(terms);
    case 2:
    case 3: return identifier.confirm();
    case 4: return identifier.disconnect();
    case 5: return identifier.reject(cm::RejectReason::kConsumerDefined, terms.private_data);
    case 6: return identifier.notify_established();
    default: identifier.qp_attributes(input.pick({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}));
  }
}

void damage_connections(Input& input) {
  const LinkLayer link_layer = choose_link_layer(input);
  Adapters adapters(link_layer);
  Scheduler& scheduler = adapters.scheduler;
  std::deque<Nic>& nics = adapters.nics;
  Fabric fabric(scheduler, nics[0], nics[1], 1);
  fabric.bring_up();
  Tamperer tamperer(nics[0].port().cable(), link_layer, input);
  cm::Manager client(scheduler, {&nics[0]}, cm::address_book_of(nics));
  cm::Manager server(scheduler, {&nics[1]}, cm::address_book_of(nics));

  std::vector<std::unique_ptr<cm::Identifier>> identifiers;
  const auto keep = [&](std::unique_ptr<cm::Identifier> made) -> cm::Identifier& {
    made->set_handler([](const cm::Event&) {});
    return *identifiers.emplace_back(std::move(made));
  };
  const bool datagrams = input.one_in(4);
  const auto make = [&](cm::Manager& manager) -> cm::Identifier& {
    return keep(datagrams ? std::make_unique<cm::Identifier>(manager, cm::PortSpace::kUdp, IBV_QPT_UD)
                          : std::make_unique<cm::Identifier>(manager, cm::PortSpace::kTcp, IBV_QPT_RC));
  };
  const cm::Endpoint service{cm::Family::kIpv4, Gid::from_ipv4(kNetwork + 2), 7471};
  const auto call = [&] {
    cm::Identifier& caller = make(client);
    caller.resolve_address({}, service, 1s);
    run_briefly(scheduler, 1ms);
    caller.resolve_route(1s);
    run_briefly(scheduler, 1ms);
    caller.connect({.qp = 2 + input.below(4)});
  };
  cm::Identifier& listener = make(server);
  listener.bind(service);
  listener.listen({[] { return true; },
                   [&](std::unique_ptr<cm::Identifier> child, const cm::Event&) { keep(std::move(child)); }});
  call();
  run_briefly(scheduler, 1ms);
  CNUAS_CHECK(identifiers.size() == 3);

  while (input.has_step() && !identifiers.empty()) {
    const std::size_t chosen = input.below(identifiers.size());
    switch (input.below(8)) {
      case 0: tamperer.aim(4); continue;
      case 1:
      case 2: tamperer.replay(); break;
      case 3: succeeds<VerbError>(call); break;
      case 4: identifiers.erase(identifiers.begin() + static_cast<std::ptrdiff_t>(chosen)); break;
      default: succeeds<VerbError>([&] { act_on(*identifiers[chosen], input); });
    }
    let_time_pass(scheduler, input);
  }
}

void run(Input& input) { input.pick({damage_subnet, damage_connections})(input); }

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
