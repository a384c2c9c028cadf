#include "rdma/function/verbs.h"

#include "rdma/function/descriptions.h"
#include "rdma/nic/qp_layouts.h"

namespace cnuas::rdma::function {
namespace {

constexpr std::uint32_t kOnlyPort = 1;
// Time to send a long request, and for the guest to wake and post the next.
constexpr std::chrono::microseconds kSecondLookDelay(100);

constexpr std::uint32_t without_last_byte(std::uint32_t key) { return key & ~0xFFU; }

template <typename Object>
Object& find(const std::map<std::uint32_t, std::unique_ptr<Object>>& objects, std::uint32_t number) {
  const auto found = objects.find(number);
  if (found == objects.end()) throw VerbError(EINVAL, "there is no queue {:#x} of that kind", number);
  return *found->second;
}

template <typename Object>
std::uint32_t keep(std::map<std::uint32_t, std::unique_ptr<Object>>& objects,
                   std::unique_ptr<Object> object) {
  const std::uint32_t number = object->number;
  objects[number] = std::move(object);
  return number;
}

// Those that an injected fault can refuse. None destroys, because a kernel cannot cope with that failing.
const char* verb_of(std::uint32_t opcode) {
  switch (opcode) {
    case CNUAS_CMD_ALLOC_PD: return "ibv_alloc_pd";
    case CNUAS_CMD_REGISTER_MR: return "ibv_reg_mr";
    case CNUAS_CMD_ALLOC_MW: return "ibv_alloc_mw";
    case CNUAS_CMD_CREATE_CQ: return "ibv_create_cq";
    case CNUAS_CMD_RESIZE_CQ: return "ibv_resize_cq";
    case CNUAS_CMD_CREATE_SRQ: return "ibv_create_srq";
    case CNUAS_CMD_CREATE_AH: return "ibv_create_ah";
    case CNUAS_CMD_CREATE_QP: return "ibv_create_qp";
    case CNUAS_CMD_MODIFY_QP: return "ibv_modify_qp";
    case CNUAS_CMD_QUERY_QP: return "ibv_query_qp";
    case CNUAS_CMD_ATTACH_GROUP: return "ibv_attach_mcast";
    default: return nullptr;
  }
}

}  // namespace

VerbCall call_of(const cnuas_command& command) {
  switch (command.opcode) {
    case CNUAS_CMD_DESTROY_CQ: return {"ibv_destroy_cq"};
    case CNUAS_CMD_DESTROY_SRQ: return {"ibv_destroy_srq"};
    case CNUAS_CMD_DESTROY_QP: return {"ibv_destroy_qp"};
    case CNUAS_CMD_CREATE_QP:
      return {.verb = verb_of(command.opcode), .inline_bytes = command.qp.max_inline_data};
    case CNUAS_CMD_MODIFY_QP:
      return {.verb = verb_of(command.opcode),
              .subject = command.number,
              .new_state = state_asked_for(command.qp_attr.qp_state, command.qp_attr.mask)};
    default: break;
  }
  const char* verb = verb_of(command.opcode);
  return {verb != nullptr ? verb : kUnnamedCommand};
}

Verbs::Verbs(Scheduler& scheduler, Nic& nic, pci::Bus& bus, DriverMemory& memory,
             const cnuas_ring_spec& async_events, const cnuas_ring_spec& completion_events)
    : scheduler_(scheduler),
      nic_(nic),
      limits_(nic.config().limits),
      memory_(memory),
      async_events_(scheduler, bus, CNUAS_VECTOR_ASYNC, memory, async_events),
      completion_events_(scheduler, bus, CNUAS_VECTOR_COMPLETION, memory, completion_events),
      port_events_(nic.port().event_observers().add(reporter(CNUAS_EVENT_PORT, kOnlyPort))) {}

Verbs::~Verbs() {
  for (const auto& [qp, group] : memberships_) nic_.detach_multicast(qp, group);
  for (const auto& [number, qp] : qps_) nic_.destroy_qp(number);
  for (const auto& [number, srq] : srqs_) nic_.destroy_srq(number);
  for (const auto& [number, cq] : cqs_) nic_.destroy_cq(number);
  for (const std::uint32_t handle : address_handles_) nic_.destroy_address_handle(handle);
  for (const std::uint32_t key : windows_) nic_.free_window(key);
  for (const auto& [key, lease] : regions_) nic_.deregister_region(key);
  for (const std::uint32_t pd : pds_) nic_.free_pd(pd);
}

EventHandler Verbs::reporter(cnuas_event_subject subject, const std::uint32_t& number) {
  return [this, subject, &number](ibv_event_type type) {
    async_events_.post({static_cast<std::uint16_t>(subject), static_cast<std::uint16_t>(type), number});
  };
}

void Verbs::execute(cnuas_command& command) {
  if (const char* verb = verb_of(command.opcode)) nic_.admit_verb(verb);
  std::uint32_t& number = command.number;
  switch (command.opcode) {
    case CNUAS_CMD_ALLOC_PD: pds_.insert(number = nic_.allocate_pd()); break;
    case CNUAS_CMD_FREE_PD:
      nic_.free_pd(number);
      pds_.erase(number);
      break;
    case CNUAS_CMD_REGISTER_MR: number = register_region(command.mr); break;
    case CNUAS_CMD_ALLOC_FAST_MR: number = allocate_fast_region(command.mr); break;
    case CNUAS_CMD_FREE_MR:
      nic_.deregister_region(number);
      regions_.erase(without_last_byte(number));
      break;
    case CNUAS_CMD_ALLOC_MW: windows_.insert(number = allocate_window(command.mw)); break;
    case CNUAS_CMD_FREE_MW:
      nic_.free_window(number);
      windows_.erase(without_last_byte(number));
      break;
    case CNUAS_CMD_CREATE_AH:
      number = nic_.create_address_handle(command.ah.pd, address_of(command.ah.path),
                                          peer_mac_of(command.ah.path));
      address_handles_.insert(number);
      break;
    case CNUAS_CMD_DESTROY_AH:
      nic_.destroy_address_handle(number);
      address_handles_.erase(number);
      break;
    case CNUAS_CMD_ATTACH_GROUP:
      nic_.attach_multicast(number, Gid::from_bytes(command.group.gid), static_cast<Lid>(command.group.lid));
      memberships_.emplace(number, Gid::from_bytes(command.group.gid));
      break;
    case CNUAS_CMD_DETACH_GROUP:
      nic_.detach_multicast(number, Gid::from_bytes(command.group.gid));
      memberships_.erase({number, Gid::from_bytes(command.group.gid)});
      break;
    default: execute_on_queue(command);
  }
}

void Verbs::execute_on_queue(cnuas_command& command) {
  std::uint32_t& number = command.number;
  switch (command.opcode) {
    case CNUAS_CMD_CREATE_CQ: number = create_cq(command.rings[0]); break;
    case CNUAS_CMD_RESIZE_CQ:
      find(cqs_, number).queue.resize(memory_, command.rings[0], limits_.max_cqe);
      break;
    case CNUAS_CMD_DESTROY_CQ:
      nic_.destroy_cq(number);
      cqs_.erase(number);
      break;
    case CNUAS_CMD_CREATE_SRQ: number = create_srq(command.srq); break;
    case CNUAS_CMD_RESIZE_SRQ:
      find(srqs_, number).queue.resize(memory_, command.srq.ring, limits_.max_srq_wr);
      break;
    case CNUAS_CMD_SET_SRQ_LIMIT: nic_.set_srq_limit(number, command.value); break;
    case CNUAS_CMD_QUERY_SRQ_LIMIT: command.value = nic_.srq_limit(number); break;
    case CNUAS_CMD_DESTROY_SRQ:
      nic_.destroy_srq(number);
      srqs_.erase(number);
      break;
    case CNUAS_CMD_CREATE_QP: number = create_qp(command.qp); break;
    case CNUAS_CMD_MODIFY_QP:
      nic_.modify_qp(number, attributes_of(command.qp_attr), command.qp_attr.mask,
                     peer_mac_of(command.qp_attr.path));
      break;
    case CNUAS_CMD_QUERY_QP: command.qp_attr = describe_qp(nic_.query_qp(number)); break;
    case CNUAS_CMD_DESTROY_QP:
      nic_.destroy_qp(number);
      qps_.erase(number);
      break;
    default: throw VerbError(EOPNOTSUPP, "there is no such command");
  }
}

std::uint32_t Verbs::register_region(const cnuas_mr_spec& spec) {
  RegionSpec region{.pd = spec.pd, .access = spec.access, .iova = spec.iova, .space = memory_.space()};
  require(memory_.read_extents(spec.pages, CNUAS_MAX_EXTENTS, region.extents),
          "a region's list of pages is too long, or is not in RAM");
  Lease lease = memory_.lease_extents(region.extents.size());
  const std::uint32_t key = nic_.register_region(std::move(region));
  regions_[key] = std::move(lease);
  return key;
}

std::uint32_t Verbs::allocate_fast_region(const cnuas_mr_spec& spec) {
  require(spec.pages.count <= CNUAS_MAX_FAST_EXTENTS, "a fast registration cannot have so many pages");
  Lease lease = memory_.lease_extents(spec.pages.count);
  const std::uint32_t key = nic_.allocate_fast_region(spec.pd, spec.pages.count);
  regions_[key] = std::move(lease);
  return key;
}

std::uint32_t Verbs::allocate_window(const cnuas_mw_spec& spec) {
  require(spec.type == IBV_MW_TYPE_1 || spec.type == IBV_MW_TYPE_2, "a window is of type 1 or 2");
  return nic_.allocate_window(spec.pd, static_cast<ibv_mw_type>(spec.type));
}

std::uint32_t Verbs::create_cq(const cnuas_ring_spec& spec) {
  auto cq = std::make_unique<Cq>(Cq{{memory_, spec, limits_.max_cqe}});
  const auto notify = [this, made = cq.get()] { completion_events_.post({.number = made->number}); };
  cq->number = nic_.create_cq({&cq->queue, notify, reporter(CNUAS_EVENT_CQ, cq->number)});
  return keep(cqs_, std::move(cq));
}

std::uint32_t Verbs::create_srq(const cnuas_srq_spec& spec) {
  require(spec.max_sge <= limits_.max_sge, "max_sge is above the adapter's limit");
  auto srq = std::make_unique<Srq>(Srq{{memory_, spec.ring, spec.max_sge, limits_.max_srq_wr}});
  srq->number = nic_.create_srq({spec.pd, &srq->queue.requests, reporter(CNUAS_EVENT_SRQ, srq->number)});
  return keep(srqs_, std::move(srq));
}

std::uint32_t Verbs::create_qp(const cnuas_qp_spec& spec) {
  require(spec.type <= CNUAS_QP_UD, "there is no such type of queue pair");
  require(std::max(spec.max_send_sge, spec.max_recv_sge) <= limits_.max_sge &&
              spec.max_inline_data <= limits_.max_inline_data,
          "max_sge or max_inline_data is above the adapter's limit");
  auto qp = std::make_unique<Qp>(Qp{{memory_, spec, limits_.max_qp_wr}});
  if (spec.srq == 0) qp->receives.emplace(memory_, spec.recv_ring, spec.max_recv_sge, limits_.max_qp_wr);
  qp->second_look =
      std::make_unique<Timer>(scheduler_, [this, made = qp.get()] { nic_.ring_doorbell(made->number); });
  qp->sends.look_again = [timer = qp->second_look.get()] { timer->arm_after(kSecondLookDelay); };
  const bool manages = spec.type <= CNUAS_QP_GSI;
  qp->number =
      nic_.create_qp({.type = manages ? IBV_QPT_UD : static_cast<ibv_qp_type>(spec.type),
                      .pd = spec.pd,
                      .send_cq = spec.send_cq,
                      .receive_cq = spec.recv_cq,
                      .signal_all = spec.signal_all != 0,
                      .send_queue = &qp->sends,
                      .receive_queue = qp->receives ? &qp->receives->requests : nullptr,
                      .srq = spec.srq,
                      .on_event = reporter(CNUAS_EVENT_QP, qp->number),
                      .send_depth = spec.send_ring.depth,
                      .management_number = manages ? std::optional<std::uint32_t>(spec.type) : std::nullopt});
  return keep(qps_, std::move(qp));
}

}  // namespace cnuas::rdma::function
