#include "rdma/host/rdma_cm_device.h"

#include <algorithm>
#include <cstring>

#include "rdma/host/capabilities.h"
#include "rdma/host/rdma_cm_channel.h"

namespace cnuas::rdma::host {
namespace {

using std::chrono::milliseconds;
using namespace ucma;

// One write: a header, the command, and for SET_OPTION the value, which the shim appends.
class Command {
 public:
  explicit Command(SystemCall& call) : call_(call) {
    const Bytes body = call.body();
    if (body.size() >= sizeof header_) std::memcpy(&header_, body.data(), sizeof header_);
    if (body.size() < sizeof header_ + header_.in)
      throw VerbError(EINVAL, "the rdma_cm command is cut short");
    input_ = body.subspan(sizeof header_);
  }

  std::uint32_t number() const { return header_.cmd; }

  // Older libraries send, and take back, only the first `least` bytes of some structures.
  template <typename Input>
  Input input(std::size_t least = sizeof(Input)) const {
    if (header_.in < least) throw VerbError(EINVAL, "the rdma_cm command is cut short");
    Input value{};
    std::memcpy(&value, input_.data(), std::min<std::size_t>(header_.in, sizeof value));
    return value;
  }

  void need_room(std::size_t least) const {
    if (header_.out < least) throw VerbError(ENOSPC, "the rdma_cm command has no room for its response");
  }

  template <typename Response>
  void respond(std::uint64_t address, const Response& response, std::size_t least = sizeof(Response)) {
    need_room(least);
    call_.store(address, bytes_of(response).first(std::min<std::size_t>(header_.out, sizeof response)));
  }

  Bytes take_appendix(std::size_t size) {
    if (size > input_.size() - header_.in) throw VerbError(EINVAL, "the option's value is missing");
    appendix_size_ = size;
    return input_.last(size);
  }

  void succeed() { call_.finish(static_cast<std::int64_t>(call_.body().size() - appendix_size_)); }

 private:
  SystemCall& call_;
  rdma_ucm_cmd_hdr header_{};
  Bytes input_;
  std::size_t appendix_size_ = 0;
};

constexpr std::string_view kUnnamedCall = "an rdma_cm call";

// The librdmacm function behind a command.
std::string_view function_of(std::uint32_t command) {
  switch (command) {
    case RDMA_USER_CM_CMD_CREATE_ID: return "rdma_create_id";
    case RDMA_USER_CM_CMD_BIND_IP:
    case RDMA_USER_CM_CMD_BIND: return "rdma_bind_addr";
    case RDMA_USER_CM_CMD_RESOLVE_IP:
    case RDMA_USER_CM_CMD_RESOLVE_ADDR: return "rdma_resolve_addr";
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return "rdma_resolve_route";
    case RDMA_USER_CM_CMD_LISTEN: return "rdma_listen";
    case RDMA_USER_CM_CMD_CONNECT: return "rdma_connect";
    case RDMA_USER_CM_CMD_ACCEPT: return "rdma_accept";
    case RDMA_USER_CM_CMD_REJECT: return "rdma_reject";
    case RDMA_USER_CM_CMD_NOTIFY: return "rdma_notify";
    case RDMA_USER_CM_CMD_DISCONNECT: return "rdma_disconnect";
    case RDMA_USER_CM_CMD_INIT_QP_ATTR: return "rdma_init_qp_attr";
    case RDMA_USER_CM_CMD_SET_OPTION: return "rdma_set_option";
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
    case RDMA_USER_CM_CMD_JOIN_MCAST: return "rdma_join_multicast";
    default: return kUnnamedCall;
  }
}

cm::Endpoint sized_endpoint(const __kernel_sockaddr_storage& address, std::size_t size) {
  return decode_endpoint(bytes_of(address).first(std::min(size, sizeof address)));
}

template <typename Value>
Value option_value(Bytes bytes) {
  Value value{};
  if (bytes.size() != sizeof value) throw VerbError(EINVAL, "the option takes {} bytes", sizeof value);
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

class RdmaCmFile final : public DeviceFile {
 public:
  explicit RdmaCmFile(std::shared_ptr<Registry> registry)
      : log_(registry->manager.first_interface().nic), channel_(std::move(registry)) {}

  std::vector<int> descriptors_for_program() const override { return {channel_.descriptor_for_program()}; }

  void handle(SystemCall& call) override {
    VerbCall asked{.verb = kUnnamedCall, .process = call.caller()};
    try {
      if (call.request().call != Call::kWrite) throw VerbError(EINVAL, "rdma_cm takes only writes");
      Command command(call);
      caller_ = call.caller();
      asked.verb = function_of(command.number());
      if (command.number() != RDMA_USER_CM_CMD_GET_EVENT) {
        carry_out(command);
        if (asked.verb != kUnnamedCall) log_.success_observers().notify(asked);
      } else if (!get_event(command)) {
        return call.finish(-EAGAIN);
      }
      command.succeed();
    } catch (const VerbError& refusal) {
      log_.record_refusal(asked, refusal);
      throw;
    }
  }

 private:
  void carry_out(Command& command) {
    switch (command.number()) {
      case RDMA_USER_CM_CMD_CREATE_ID: return create_id(command);
      case RDMA_USER_CM_CMD_DESTROY_ID: return remove(command, &Channel::destroy);
      case RDMA_USER_CM_CMD_MIGRATE_ID: return remove(command, &Channel::take_over);
      case RDMA_USER_CM_CMD_LEAVE_MCAST: return remove(command, &Channel::leave);
      case RDMA_USER_CM_CMD_BIND_IP: return bind(command.input<rdma_ucm_bind_ip>());
      case RDMA_USER_CM_CMD_BIND: return bind(command.input<rdma_ucm_bind>());
      case RDMA_USER_CM_CMD_RESOLVE_IP: return resolve(command.input<rdma_ucm_resolve_ip>());
      case RDMA_USER_CM_CMD_RESOLVE_ADDR: return resolve(command.input<rdma_ucm_resolve_addr>());
      case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return resolve(command.input<rdma_ucm_resolve_route>());
      case RDMA_USER_CM_CMD_QUERY_ROUTE: return query_route(command);
      case RDMA_USER_CM_CMD_QUERY: return query(command);
      case RDMA_USER_CM_CMD_LISTEN: return listen(command.input<rdma_ucm_listen>());
      case RDMA_USER_CM_CMD_CONNECT:
        return connect(command.input<rdma_ucm_connect>(offsetof(rdma_ucm_connect, ece)));
      case RDMA_USER_CM_CMD_ACCEPT:
        return accept(command.input<rdma_ucm_accept>(offsetof(rdma_ucm_accept, ece)));
      case RDMA_USER_CM_CMD_REJECT: return reject(command.input<rdma_ucm_reject>());
      case RDMA_USER_CM_CMD_NOTIFY: return notify(command.input<rdma_ucm_notify>());
      case RDMA_USER_CM_CMD_DISCONNECT:
        return channel_.identifier(command.input<rdma_ucm_disconnect>().id).disconnect();
      case RDMA_USER_CM_CMD_INIT_QP_ATTR: return init_qp_attr(command);
      case RDMA_USER_CM_CMD_SET_OPTION: return set_option(command);
      case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return join_ip_group(command);
      case RDMA_USER_CM_CMD_JOIN_MCAST: return join_group(command);
      case RDMA_USER_CM_CMD_GET_OPTION: throw VerbError(ENOSYS, "Linux has no rdma_cm options to get");
      default: throw VerbError(EINVAL, "there is no rdma_cm command {}", command.number());
    }
  }

  bool get_event(Command& command) {
    constexpr std::size_t kLeast = offsetof(rdma_ucm_event_resp, reserved);
    const auto input = command.input<rdma_ucm_get_event>();
    command.need_room(kLeast);
    const auto event = channel_.next_event();
    if (event) command.respond(input.response, *event, kLeast);
    return event.has_value();
  }

  void create_id(Command& command) {
    const auto input = command.input<rdma_ucm_create_id>();
    command.need_room(sizeof(rdma_ucm_create_id_resp));
    const auto space = static_cast<cm::PortSpace>(input.ps);
    const auto respond_with = [&](ibv_qp_type type) {
      command.respond(input.response, rdma_ucm_create_id_resp{channel_.create(space, type, input.uid)});
    };
    switch (space) {
      case cm::PortSpace::kTcp: return respond_with(IBV_QPT_RC);
      case cm::PortSpace::kUdp:
      case cm::PortSpace::kIpoib: return respond_with(IBV_QPT_UD);
      case cm::PortSpace::kInfiniBand: return respond_with(static_cast<ibv_qp_type>(input.qp_type));
    }
    throw VerbError(EINVAL, "there is no port space {:#x}", input.ps);
  }

  // These commands have the same layout, but for the old channel's descriptor, which we do not need.
  void remove(Command& command, std::uint32_t (Channel::*action)(std::uint32_t)) {
    const auto input = command.input<rdma_ucm_destroy_id>();
    command.need_room(sizeof(rdma_ucm_destroy_id_resp));
    command.respond(input.response, rdma_ucm_destroy_id_resp{(channel_.*action)(input.id)});
  }

  cm::Identifier& identifier_to_bind(std::uint32_t number, const cm::Endpoint& local) {
    cm::Identifier& identifier = channel_.identifier(number);
    identifier.set_privileged(local.has_privileged_port() && is_capable(caller_, CAP_NET_BIND_SERVICE));
    return identifier;
  }

  void bind(const rdma_ucm_bind_ip& input) {
    const cm::Endpoint local = decode_endpoint(bytes_of(input.addr));
    identifier_to_bind(input.id, local).bind(local);
  }

  void bind(const rdma_ucm_bind& input) {
    const cm::Endpoint local = sized_endpoint(input.addr, input.addr_size);
    identifier_to_bind(input.id, local).bind(local);
  }

  void resolve(const rdma_ucm_resolve_ip& input) {
    const cm::Endpoint local = decode_endpoint(bytes_of(input.src_addr));
    identifier_to_bind(input.id, local)
        .resolve_address(local, decode_endpoint(bytes_of(input.dst_addr)), milliseconds(input.timeout_ms));
  }

  void resolve(const rdma_ucm_resolve_addr& input) {
    const cm::Endpoint local = sized_endpoint(input.src_addr, input.src_size);
    identifier_to_bind(input.id, local)
        .resolve_address(local, sized_endpoint(input.dst_addr, input.dst_size),
                         milliseconds(input.timeout_ms));
  }

  void resolve(const rdma_ucm_resolve_route& input) {
    channel_.identifier(input.id).resolve_route(milliseconds(input.timeout_ms));
  }

  void query_route(Command& command) {
    const auto input = command.input<rdma_ucm_query>();
    command.respond(input.response, describe_route(channel_.identifier(input.id)),
                    offsetof(rdma_ucm_query_route_resp, ibdev_index));
  }

  void query(Command& command) {
    constexpr std::size_t kLeast = offsetof(rdma_ucm_query_addr_resp, ibdev_index);
    const auto input = command.input<rdma_ucm_query>();
    const cm::Identifier& identifier = channel_.identifier(input.id);
    switch (input.option) {
      case RDMA_USER_CM_QUERY_ADDR:
        return command.respond(input.response, describe_addresses(identifier), kLeast);
      case RDMA_USER_CM_QUERY_GID: return command.respond(input.response, describe_gids(identifier), kLeast);
      case RDMA_USER_CM_QUERY_PATH:
        return command.respond(input.response, describe_paths(identifier), offsetof(PathList, path));
      default: throw VerbError(ENOSYS, "there is no rdma_cm query {}", input.option);
    }
  }

  void listen(const rdma_ucm_listen& input) { channel_.listen(input.id, input.backlog); }

  void connect(const rdma_ucm_connect& input) {
    if (input.conn_param.valid == 0) throw VerbError(EINVAL, "connect needs parameters");
    channel_.identifier(input.id).connect(decode_terms(input.conn_param, input.ece));
  }

  // Without parameters, this is the connecting side saying that its queue pair is ready.
  void accept(const rdma_ucm_accept& input) {
    cm::Identifier& identifier = channel_.identifier(input.id);
    if (input.conn_param.valid == 0) return identifier.confirm();
    identifier.accept(decode_terms(input.conn_param, input.ece));
    channel_.set_tag(input.id, input.uid);
  }

  void reject(const rdma_ucm_reject& input) {
    using enum cm::RejectReason;
    const auto reason = input.reason == 0 ? kConsumerDefined : static_cast<cm::RejectReason>(input.reason);
    if (reason != kConsumerDefined && reason != kVendorOptionNotSupported) {
      throw VerbError(EINVAL, "a program may not reject for reason {}", input.reason);
    }
    channel_.identifier(input.id).reject(reason, {input.private_data, input.private_data_len});
  }

  void notify(const rdma_ucm_notify& input) {
    if (input.event != IBV_EVENT_COMM_EST)
      throw VerbError(EINVAL, "rdma_notify takes only IBV_EVENT_COMM_EST");
    channel_.identifier(input.id).notify_established();
  }

  void init_qp_attr(Command& command) {
    const auto input = command.input<rdma_ucm_init_qp_attr>();
    if (input.qp_state > IBV_QPS_ERR)
      throw VerbError(EINVAL, "there is no queue pair state {}", input.qp_state);
    const auto state = static_cast<ibv_qp_state>(input.qp_state);
    command.respond(input.response, encode_qp_attributes(channel_.identifier(input.id).qp_attributes(state)));
  }

  void set_option(Command& command) {
    const auto input = command.input<rdma_ucm_set_option>();
    const Bytes value = command.take_appendix(input.optlen);
    cm::Identifier& identifier = channel_.identifier(input.id);
    if (input.level == RDMA_OPTION_IB && input.optname == RDMA_OPTION_IB_PATH) {
      return identifier.set_path(decode_path(value));
    }
    switch (input.level == RDMA_OPTION_ID ? input.optname : ~0U) {
      case RDMA_OPTION_ID_TOS: return identifier.set_traffic_class(option_value<std::uint8_t>(value));
      case RDMA_OPTION_ID_REUSEADDR: return identifier.set_shares_port(option_value<int>(value) != 0);
      case RDMA_OPTION_ID_AFONLY: return identifier.set_keeps_to_family(option_value<int>(value) != 0);
      case RDMA_OPTION_ID_ACK_TIMEOUT: return identifier.set_ack_timeout(option_value<std::uint8_t>(value));
      default:
        throw VerbError(ENOSYS, "there is no rdma_cm option {} at level {}", input.optname, input.level);
    }
  }

  void join_ip_group(Command& command) {
    const auto input = command.input<rdma_ucm_join_ip_mcast>();
    command.need_room(sizeof(rdma_ucm_create_id_resp));
    const cm::Endpoint group = decode_endpoint(bytes_of(input.addr));
    command.respond(input.response,
                    rdma_ucm_create_id_resp{channel_.join(input.id, group, false, input.uid)});
  }

  void join_group(Command& command) {
    const auto input = command.input<rdma_ucm_join_mcast>();
    command.need_room(sizeof(rdma_ucm_create_id_resp));
    if (input.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
      throw VerbError(EINVAL, "there is no way to join numbered {}", input.join_flags);
    const bool send_only = input.join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
    const cm::Endpoint group = sized_endpoint(input.addr, input.addr_size);
    command.respond(input.response,
                    rdma_ucm_create_id_resp{channel_.join(input.id, group, send_only, input.uid)});
  }

  Nic& log_;
  Channel channel_;
  pid_t caller_ = 0;  // of the command in hand
};

}  // namespace

std::unique_ptr<DeviceFile> open_rdma_cm(std::shared_ptr<Registry> registry) {
  return std::make_unique<RdmaCmFile>(std::move(registry));
}

void add_rdma_cm_device(BladeKernel& kernel, cm::Manager& manager) {
  kernel.add_sysfs_file("class/misc/rdma_cm/abi_version", std::to_string(RDMA_USER_CM_ABI_VERSION));
  kernel.add_device(
      "rdma_cm", [registry = std::make_shared<Registry>(manager)](pid_t) { return open_rdma_cm(registry); });
}

}  // namespace cnuas::rdma::host
