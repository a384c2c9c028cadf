// Commands to /dev/infiniband/rdma_cm and umadN, from programs on two blades that talk to each other.
#include <rdma/ib_user_mad.h>
#include <sys/socket.h>

#include "fabric.h"
#include "memory_file.h"
#include "rdma/host/rdma_cm_channel.h"
#include "rdma/host/rdma_cm_device.h"
#include "rdma/host/test_caller.h"
#include "rdma/host/umad_device.h"
#include "rdma/subnet/sa_records.h"

namespace cnuas::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace rdma;
using namespace rdma::host;

constexpr std::uint64_t kResponse = 0x7000'0000;
constexpr std::uint16_t kPort = 7471;

struct Blades {
  explicit Blades(LinkLayer link_layer) {
    for (const std::uint8_t number : {1, 2})
      nics.emplace_back(loop.scheduler(), adapter_config(link_layer, number));
    fabric.emplace(loop.scheduler(), nics[0], nics[1], 1).bring_up();
  }

  os::EventLoop loop;
  std::deque<Nic> nics;
  std::optional<Fabric> fabric;
};

template <typename Fields, typename... Appendix>
Buffer command(std::uint32_t number, const Fields& fields, const Appendix&... appendix) {
  return buffer_of(rdma_ucm_cmd_hdr{number, sizeof fields, 1024}, fields, appendix...);
}

template <typename Place>
Place address_as(const Buffer& address) {
  return subnet::read_as<Place>(address);
}

Buffer ipv4_address(std::uint32_t address) {
  return buffer_of(sockaddr_in{AF_INET, htons(kPort), {htonl(address)}});
}

Buffer any_address(const Blades& blades, Input& input) {
  const Gid gid = input.pick(
      {blades.nics[0].port().gids()[0], blades.nics[1].port().gids()[0], Gid{}, Gid{{0xFF, 0x12}}});
  switch (input.below(4)) {
    case 0: return buffer_of(sa_family_t{AF_INET6}, htons(kPort), std::uint32_t{0}, gid, std::uint32_t{0});
    case 1:
      return buffer_of(sa_family_t{AF_IB}, kDefaultPKey, std::uint32_t{0}, gid,
                       htobe64(RDMA_PS_IB << 16 | kPort), UINT64_MAX, std::uint64_t{0});
    default: return ipv4_address(input.pick({kNetwork + 2, kNetwork + 1, 0U, kNetwork + 9, 0xE000'0001U}));
  }
}

constexpr rdma_ucm_conn_param kTerms{
    .qp_num = 2, .private_data_len = 8, .responder_resources = 1, .valid = 1};

Buffer any_command(const Blades& blades, Input& input) {
  using Storage = __kernel_sockaddr_storage;
  const std::uint32_t id = 1 + input.below(4);
  const Buffer address = any_address(blades, input);
  const auto size = static_cast<std::uint16_t>(address.size());
  switch (input.below(22)) {
    case 0:
      return command(
          RDMA_USER_CM_CMD_CREATE_ID,
          rdma_ucm_create_id{1, kResponse,
                             input.pick<std::uint16_t>({RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB}),
                             input.pick<std::uint8_t>({IBV_QPT_RC, IBV_QPT_UD, 0})});
    case 1:
      return command(input.pick<std::uint32_t>({RDMA_USER_CM_CMD_DESTROY_ID, RDMA_USER_CM_CMD_MIGRATE_ID,
                                                RDMA_USER_CM_CMD_LEAVE_MCAST}),
                     rdma_ucm_destroy_id{kResponse, id});
    case 2:
      return command(RDMA_USER_CM_CMD_BIND_IP,
                     rdma_ucm_bind_ip{kResponse, address_as<sockaddr_in6>(address), id});
    case 3: return command(RDMA_USER_CM_CMD_BIND, rdma_ucm_bind{id, size, 0, address_as<Storage>(address)});
    case 4:
      return command(RDMA_USER_CM_CMD_RESOLVE_IP,
                     rdma_ucm_resolve_ip{{}, address_as<sockaddr_in6>(address), id, 1000});
    case 5:
      return command(RDMA_USER_CM_CMD_RESOLVE_ADDR,
                     rdma_ucm_resolve_addr{id, 1000, input.pick<std::uint16_t>({0, size}), size, 0,
                                           address_as<Storage>(any_address(blades, input)),
                                           address_as<Storage>(address)});
    case 6: return command(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{id, 1000});
    case 7:
      return command(input.pick<std::uint32_t>({RDMA_USER_CM_CMD_QUERY, RDMA_USER_CM_CMD_QUERY_ROUTE,
                                                RDMA_USER_CM_CMD_INIT_QP_ATTR}),
                     rdma_ucm_query{kResponse, id, input.below(4)});
    case 8: return command(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{id, input.below(3)});
    case 9: return command(RDMA_USER_CM_CMD_CONNECT, rdma_ucm_connect{kTerms, id});
    case 10: return command(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{1, kTerms, id});
    case 11: return command(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{.id = id});
    case 12: return command(RDMA_USER_CM_CMD_REJECT, rdma_ucm_reject{id, input.byte()});
    case 13: return command(RDMA_USER_CM_CMD_NOTIFY, rdma_ucm_notify{id, IBV_EVENT_COMM_EST});
    case 14: return command(RDMA_USER_CM_CMD_DISCONNECT, rdma_ucm_disconnect{id});
    case 15:
      return command(RDMA_USER_CM_CMD_SET_OPTION,
                     rdma_ucm_set_option{0, id, RDMA_OPTION_ID, input.below(4), input.pick({1U, 4U})}, 1);
    case 16: {
      const subnet::PathRecord path{0, blades.nics[1].port().gids()[0], blades.nics[0].port().gids()[0],
                                    blades.nics[1].port().settings().lid,
                                    blades.nics[0].port().settings().lid};
      return command(
          RDMA_USER_CM_CMD_SET_OPTION,
          rdma_ucm_set_option{0, id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, sizeof(ib_path_rec_data)},
          std::uint64_t{IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL}, path);
    }
    case 17:
      return command(RDMA_USER_CM_CMD_JOIN_IP_MCAST,
                     rdma_ucm_join_ip_mcast{kResponse, 1, address_as<sockaddr_in6>(address), id});
    case 18:
      return command(RDMA_USER_CM_CMD_JOIN_MCAST,
                     rdma_ucm_join_mcast{kResponse, 1, id, size, input.pick<std::uint16_t>({0, 1}),
                                         address_as<Storage>(address)});
    default: return command(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{kResponse});
  }
}

void use_rdma_cm(Input& input) {
  Blades blades(choose_link_layer(input));
  Scheduler& scheduler = blades.loop.scheduler();
  cm::Manager client_manager(scheduler, {&blades.nics[0]}, cm::address_book_of(blades.nics));
  cm::Manager server_manager(scheduler, {&blades.nics[1]}, cm::address_book_of(blades.nics));
  const auto server_registry = std::make_shared<ucma::Registry>(server_manager);
  Caller client(scheduler, open_rdma_cm(std::make_shared<ucma::Registry>(client_manager)));
  Caller server(scheduler, open_rdma_cm(server_registry)),
      other_channel(scheduler, open_rdma_cm(server_registry));

  // The input chooses how far a sound connection gets first.
  const rdma_ucm_create_id create{1, kResponse, input.pick<std::uint16_t>({RDMA_PS_TCP, RDMA_PS_UDP})};
  const auto service = address_as<sockaddr_in6>(ipv4_address(kNetwork + 2));
  const std::vector<std::pair<Caller*, Buffer>> opening = {
      {&server, command(RDMA_USER_CM_CMD_CREATE_ID, create)},
      {&client, command(RDMA_USER_CM_CMD_CREATE_ID, create)},
      {&server, command(RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{kResponse, service, 1})},
      {&server, command(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{1, 2})},
      {&client, command(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{{}, service, 1, 1000})},
      {&client, command(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{1, 1000})},
      {&client, command(RDMA_USER_CM_CMD_CONNECT, rdma_ucm_connect{kTerms, 1})},
      {&server, command(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{kResponse})},
      {&server, command(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{1, kTerms, 2})}};
  for (const auto& [program, sound] :
       std::span(opening).first(opening.size() - input.below(opening.size()))) {
    CNUAS_CHECK(program->write(sound) > 0);
    run_briefly(scheduler, 1ms);
  }

  while (input.has_step()) {
    Caller& program = *input.pick({&client, &server, &client, &server, &other_channel});
    Buffer spoiled = any_command(blades, input);
    input.spoil_with_length(spoiled);
    const std::int64_t result = program.write(spoiled);
    CNUAS_CHECK(result < 0 ? program.stores.empty() : result <= std::ssize(spoiled));
    for (const auto& [address, bytes] : program.stores)
      CNUAS_CHECK(bytes.size() <= subnet::read_as<rdma_ucm_cmd_hdr>(spoiled).out);
    let_time_pass(scheduler, input);
  }
}

// A vendor's class, so that the two programs can send each other messages of many segments.
constexpr std::uint8_t kVendorClass = 0x30;

std::int64_t register_agent(Caller& program, std::uint8_t management_class, Input& input) {
  const std::uint8_t rmpp = management_class == kVendorClass || management_class == 0 ? 1 : 0;
  const std::uint8_t qp = subnet::is_subnet_management(subnet::MadClass{management_class}) ? 0 : 1;
  const bool is_new = !input.one_in(4);
  Buffer request =
      is_new ? buffer_of(ib_user_mad_reg_req2{0, qp, management_class, 1, 0, input.below(2), {0xFF}, 1, rmpp})
             : buffer_of(ib_user_mad_reg_req{0, {0xFF}, qp, management_class, 1, {0, 0, 1}, rmpp});
  input.spoil_with_length(request);
  return program.call({Call::kIoctl, 0, is_new ? IB_USER_MAD_REGISTER_AGENT2 : IB_USER_MAD_REGISTER_AGENT},
                      request);
}

subnet::MadMessage make_long_message(Input& input) {
  using namespace subnet;
  const RmppPrefix prefix{{.management_class = MadClass{kVendorClass},
                           .method = input.pick({Method::kGet, Method::kGetResponse}),
                           .transaction = input.below(2)},
                          {1, RmppHeader::Type{input.pick<std::uint8_t>({1, 1, 2, 3, 4})},
                           input.pick<std::uint8_t>({1, 3, 5, 7, 0}), 0, input.below(4), input.below(1024)}};
  MadMessage message{{static_cast<Lid>(2 + input.below(2)), 1}, buffer_of(prefix, Big32(1))};
  message.bytes.resize(input.pick<std::size_t>({kMadSize, 1000, 40}));
  return message;
}

void send_mad(Caller& program, Input& input) {
  const subnet::MadMessage message = input.pick({make_long_message, make_request})(input);
  Buffer written = buffer_of(ib_user_mad_hdr{.id = input.below(2),
                                             .timeout_ms = input.pick({50U, 0U}),
                                             .retries = 1,
                                             .qpn = htobe32(message.peer.qp),
                                             .lid = htobe16(raw(message.peer.lid))});
  input.spoil(written);
  written.insert(written.end(), message.bytes.begin(), message.bytes.end());
  input.spoil_with_length(written);
  if (written.size() <= kShortMadMessage && input.one_in(2)) {
    send(program.descriptor(), written.data(), written.size(), MSG_DONTWAIT);
    program.call({Call::kOpen}, {});  // any call takes what has been sent
    return;
  }
  std::vector<os::Fd> file;
  file.push_back(make_memory_file(written.size()));
  os::checked(pwrite(file[0].get(), written.data(), written.size(), 0), "write a message");
  program.call({Call::kWrite, 0, input.one_in(8) ? input.odd_number() : written.size()}, {}, std::move(file));
}

void use_umad(Input& input) {
  Blades blades(LinkLayer::kInfiniBand);
  Scheduler& scheduler = blades.loop.scheduler();
  std::deque<Caller> programs;
  Input sound({});
  for (std::size_t index = 0; index < 2; ++index) {
    programs.emplace_back(scheduler,
                          open_umad(blades.loop, blades.fabric->nodes[index].mads(), blades.nics[index]));
    CNUAS_CHECK(register_agent(programs.back(), kVendorClass, sound) == 0);
  }
  while (input.has_step()) {
    Caller& program = input.pick_from(programs);
    switch (input.below(8)) {
      case 0: register_agent(program, input.pick<std::uint8_t>({0, 1, 3, 0x81, kVendorClass}), input); break;
      case 1:
        program.call({Call::kIoctl, 0,
                      input.pick<std::uint64_t>({IB_USER_MAD_UNREGISTER_AGENT, IB_USER_MAD_ENABLE_PKEY, 0})},
                     buffer_of(input.below(3)));
        break;
      case 2: {
        const std::uint64_t room = input.pick<std::uint64_t>({4096, kShortMadMessage, 8});
        CNUAS_CHECK(program.call({Call::kRead, 0, room}, {}) <= static_cast<std::int64_t>(room));
        for (const auto& [address, bytes] : program.stores) CNUAS_CHECK(bytes.size() <= room);
        break;
      }
      default: send_mad(program, input);
    }
    let_time_pass(scheduler, input);
  }
}

void run(Input& input) { input.pick({use_rdma_cm, use_rdma_cm, use_umad})(input); }

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
