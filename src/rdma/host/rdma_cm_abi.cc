#include "rdma/host/rdma_cm_abi.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace cnuas::rdma::host::ucma {
namespace {

using cm::Family;

// librdmacm's sockaddr_ib, which no kernel header exports. All but the family and scope are big-endian.
struct InfiniBandAddress {
  sa_family_t family = AF_IB;
  std::uint16_t pkey = 0;
  std::uint32_t flow = 0;
  Gid gid;
  std::uint64_t service_id = 0;
  std::uint64_t service_id_mask = ~std::uint64_t{0};
  std::uint64_t scope = 0;
};
static_assert(sizeof(InfiniBandAddress) == 48);

// Without netlink libibverbs knows no device by index, and this makes librdmacm go by the GUID.
constexpr std::uint32_t kNoDeviceIndex = ~std::uint32_t{0};
constexpr std::uint32_t kPrimaryPath = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
constexpr auto kExactly = static_cast<std::uint8_t>(subnet::Selected::Selector::kExactly);

template <typename Plain>
Plain front_of(Bytes bytes) {
  Plain value;
  if (bytes.size() < sizeof value) throw VerbError(EINVAL, "the address is too short for its family");
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// Gives the address's whole size, even if it had to be cut short.
template <typename Address, typename Place>
std::uint16_t put(const Address& address, Place& place) {
  std::memcpy(&place, &address, std::min(sizeof address, sizeof place));
  return sizeof address;
}

template <typename Place>
std::uint16_t put_endpoint(const cm::Identifier& owner, const cm::Endpoint& endpoint, Place& place) {
  switch (endpoint.family) {
    case Family::kIpv4:
      return put(sockaddr_in{AF_INET, htons(endpoint.port), {htonl(endpoint.host.ipv4())}}, place);
    case Family::kIpv6: {
      sockaddr_in6 address{
          .sin6_family = AF_INET6, .sin6_port = htons(endpoint.port), .sin6_scope_id = endpoint.scope};
      put(endpoint.host, address.sin6_addr);
      return put(address, place);
    }
    case Family::kInfiniBand:
      return put(InfiniBandAddress{.pkey = htons(endpoint.pkey),
                                   .gid = endpoint.host,
                                   .service_id = htobe64(owner.service_id_of(endpoint))},
                 place);
    case Family::kNone: break;
  }
  return 0;
}

template <typename Response>
Response describe_device(const cm::Identifier& identifier) {
  Response response{};
  if (const cm::Interface* interface = identifier.interface()) {
    response.node_guid = htobe64(interface->port().guid());
    response.ibdev_index = kNoDeviceIndex;
    response.port_num = 1;
  }
  return response;
}

ib_uverbs_ah_attr encode_address(const ibv_ah_attr& address) {
  ib_uverbs_ah_attr encoded{.grh = {.flow_label = address.grh.flow_label,
                                    .sgid_index = address.grh.sgid_index,
                                    .hop_limit = address.grh.hop_limit,
                                    .traffic_class = address.grh.traffic_class},
                            .dlid = address.dlid,
                            .sl = address.sl,
                            .src_path_bits = address.src_path_bits,
                            .static_rate = address.static_rate,
                            .is_global = address.is_global,
                            .port_num = address.port_num};
  put(address.grh.dgid, encoded.grh.dgid);
  return encoded;
}

template <typename Parameters>
void put_private_data(const cm::Terms& terms, Parameters& parameters) {
  std::copy(terms.private_data.begin(), terms.private_data.end(), parameters.private_data);
  parameters.private_data_len = static_cast<std::uint8_t>(terms.private_data.size());
}

}  // namespace

cm::Endpoint decode_endpoint(Bytes address) {
  switch (address.empty() ? sa_family_t{AF_UNSPEC} : front_of<sa_family_t>(address)) {
    case AF_UNSPEC: return {};
    case AF_INET: {
      const auto four = front_of<sockaddr_in>(address);
      return {Family::kIpv4, Gid::from_ipv4(ntohl(four.sin_addr.s_addr)), ntohs(four.sin_port)};
    }
    case AF_INET6: {
      const auto six = front_of<sockaddr_in6>(address);
      return {.family = Family::kIpv6,
              .host = Gid::from_bytes(six.sin6_addr.s6_addr),
              .port = ntohs(six.sin6_port),
              .scope = six.sin6_scope_id};
    }
    case AF_IB: {
      const auto native = front_of<InfiniBandAddress>(address);
      const std::uint64_t service_id = be64toh(native.service_id & native.service_id_mask);
      const auto port = static_cast<std::uint16_t>(service_id);
      return {Family::kInfiniBand, native.gid, port, service_id - port, ntohs(native.pkey)};
    }
    default: throw VerbError(EINVAL, "the address is not AF_INET, AF_INET6 or AF_IB");
  }
}

cm::Terms decode_terms(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece) {
  return {.qp = parameters.qp_num & kMulticastQp,
          .qkey = parameters.qkey,
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .retry_count = parameters.retry_count,
          .rnr_retry_count = parameters.rnr_retry_count,
          .flow_control = parameters.flow_control != 0,
          .srq = parameters.srq != 0,
          .vendor_id = ece.vendor_id,
          .vendor_options = ece.attr_mod,
          .private_data = {parameters.private_data, parameters.private_data + parameters.private_data_len}};
}

cm::Path decode_path(Bytes records) {
  constexpr std::size_t kSize = sizeof(ib_path_rec_data);
  for (; !records.empty() && records.size() % kSize == 0; records = records.subspan(kSize)) {
    const auto data = front_of<ib_path_rec_data>(records);
    if (data.flags == kPrimaryPath)
      return cm::path_of(subnet::read_as<subnet::PathRecord>(bytes_of(data.path_rec)));
  }
  throw VerbError(EINVAL, "RDMA_OPTION_IB_PATH needs whole records, one of them a two-way primary path");
}

rdma_ucm_event_resp encode_event(const cm::Event& event, ibv_qp_type qp_type) {
  const cm::Terms& terms = event.terms;
  rdma_ucm_event_resp response;
  std::memset(&response, 0, sizeof response);
  response.event = static_cast<std::uint32_t>(event.kind);
  response.status = event.status;
  response.ece = {.vendor_id = terms.vendor_id, .attr_mod = terms.vendor_options};
  if (qp_type == IBV_QPT_UD) {
    response.param.ud = {.qp_num = terms.qp, .qkey = terms.qkey, .ah_attr = encode_address(event.address)};
    put_private_data(terms, response.param.ud);
  } else {
    response.param.conn = {.qp_num = terms.qp,
                           .srq = terms.srq,
                           .responder_resources = terms.responder_resources,
                           .initiator_depth = terms.initiator_depth,
                           .flow_control = terms.flow_control,
                           .retry_count = terms.retry_count,
                           .rnr_retry_count = terms.rnr_retry_count};
    put_private_data(terms, response.param.conn);
  }
  return response;
}

ib_uverbs_qp_attr encode_qp_attributes(const cm::QpAttributes& attributes) {
  const ibv_qp_attr& values = attributes.values;
  return {.qp_attr_mask = attributes.mask,
          .qp_state = values.qp_state,
          .path_mtu = values.path_mtu,
          .qkey = values.qkey,
          .rq_psn = values.rq_psn,
          .sq_psn = values.sq_psn,
          .dest_qp_num = values.dest_qp_num,
          .qp_access_flags = values.qp_access_flags,
          .ah_attr = encode_address(values.ah_attr),
          .pkey_index = values.pkey_index,
          .max_rd_atomic = values.max_rd_atomic,
          .max_dest_rd_atomic = values.max_dest_rd_atomic,
          .min_rnr_timer = values.min_rnr_timer,
          .port_num = values.port_num,
          .timeout = values.timeout,
          .retry_cnt = values.retry_cnt,
          .rnr_retry = values.rnr_retry};
}

rdma_ucm_query_route_resp describe_route(const cm::Identifier& identifier) {
  auto response = describe_device<rdma_ucm_query_route_resp>(identifier);
  put_endpoint(identifier, identifier.local(), response.src_addr);
  put_endpoint(identifier, identifier.peer(), response.dst_addr);
  if (identifier.interface() == nullptr) return response;
  const cm::Path& path = identifier.path();
  response.num_paths = identifier.has_route() ? 1 : 0;
  response.ib_route[0] = {.dlid = htons(raw(path.destination_lid)),
                          .slid = htons(raw(path.source_lid)),
                          .flow_label = htonl(path.flow_label),
                          .reversible = 1,
                          .mtu = path.mtu,
                          .pkey = htons(path.pkey),
                          .hop_limit = path.hop_limit,
                          .traffic_class = path.traffic_class,
                          .numb_path = 1,
                          .sl = path.service_level,
                          .mtu_selector = kExactly,
                          .rate_selector = kExactly,
                          .rate = path.rate,
                          .packet_life_time_selector = kExactly,
                          .packet_life_time = path.packet_lifetime};
  put(path.source, response.ib_route[0].sgid);
  put(path.destination, response.ib_route[0].dgid);
  return response;
}

rdma_ucm_query_addr_resp describe_addresses(const cm::Identifier& identifier) {
  auto response = describe_device<rdma_ucm_query_addr_resp>(identifier);
  if (identifier.interface() != nullptr) response.pkey = htons(identifier.path().pkey);
  response.src_size = put_endpoint(identifier, identifier.local(), response.src_addr);
  response.dst_size = put_endpoint(identifier, identifier.peer(), response.dst_addr);
  return response;
}

rdma_ucm_query_addr_resp describe_gids(const cm::Identifier& identifier) {
  const cm::Path& path = identifier.path();
  const auto native = [&](const cm::Endpoint& endpoint, const Gid& gid) {
    return cm::Endpoint{Family::kInfiniBand, gid, endpoint.port, endpoint.service_prefix, path.pkey};
  };
  rdma_ucm_query_addr_resp response = describe_addresses(identifier);
  response.src_size = put_endpoint(identifier, native(identifier.local(), path.source), response.src_addr);
  response.dst_size =
      put_endpoint(identifier, native(identifier.peer(), path.destination), response.dst_addr);
  return response;
}

PathList describe_paths(const cm::Identifier& identifier) {
  if (!identifier.has_route()) return {};
  PathList list{.count = 1, .path = {.flags = kPrimaryPath}};
  put(cm::record_of(identifier.path(), identifier.service_id_of(identifier.peer())), list.path.path_rec);
  return list;
}

}  // namespace cnuas::rdma::host::ucma
