// The verbs that reach the kernel. Posting and polling do not, and are checked against hardware's rules
// elsewhere.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "episode.h"

namespace random_calls {
namespace {

constexpr std::size_t kPage = 4096;
constexpr int kCalls = 60;
constexpr ibv_gid kGroup{.raw = {0xFF, 0x0E, 1}};
constexpr std::array kStateNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR", "state-7"};
constexpr std::array kMaskNames{"STATE",      "CUR_STATE",
                                "SQD_NOTIFY", "ACCESS",
                                "PKEY_INDEX", "PORT",
                                "QKEY",       "AV",
                                "PATH_MTU",   "TIMEOUT",
                                "RETRY_CNT",  "RNR_RETRY",
                                "RQ_PSN",     "MAX_RD_ATOMIC",
                                "ALT_PATH",   "MIN_RNR_TIMER",
                                "SQ_PSN",     "MAX_DEST_RD_ATOMIC",
                                "MIG_STATE",  "CAP",
                                "DEST_QPN"};

// Four pages: writable, read-only, inaccessible, and past the end of a mapped file.
std::uint8_t* map_pages() {
  auto* pages = static_cast<std::uint8_t*>(
      mmap(nullptr, 4 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + kPage, kPage, PROT_READ);
  mprotect(pages + 2 * kPage, kPage, PROT_NONE);
  const int empty = memfd_create("empty", MFD_CLOEXEC);
  if (mmap(pages + 3 * kPage, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, empty, 0) == MAP_FAILED)
    std::abort();
  close(empty);
  return pages;
}

// What the step up to that state needs.
int mask_to_reach(int state, ibv_qp_type type) {
  const int connected = type != IBV_QPT_UD ? ~0 : 0;
  const int reliable = type == IBV_QPT_RC ? ~0 : 0;
  switch (state) {
    case IBV_QPS_INIT:
      return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    case IBV_QPS_RTR:
      return (connected & (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)) |
             (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    case IBV_QPS_RTS:
      return IBV_QP_SQ_PSN |
             (reliable & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
    default: return 0;
  }
}

class Caller {
 public:
  Caller(Episode& episode, const Adapter& adapter)
      : run_(episode), adapter_(adapter), limits_(adapter.limits) {}

  Caller(const Caller&) = delete;

  // Closing the device would free none of it, since Linux keeps a file whose queues are still mapped.
  ~Caller() {
    for (ibv_qp* qp : qps_) {
      ibv_detach_mcast(qp, &kGroup, lids_[qp->qp_num]);
      ibv_destroy_qp(qp);
    }
    std::ranges::for_each(srqs_, ibv_destroy_srq);
    std::ranges::for_each(cqs_, ibv_destroy_cq);
    std::ranges::for_each(handles_, ibv_destroy_ah);
    std::ranges::for_each(windows_, ibv_dealloc_mw);
    std::ranges::for_each(regions_, ibv_dereg_mr);
    std::ranges::for_each(pds_, ibv_dealloc_pd);
  }

  void call_one() {
    if (pds_.empty()) return allocate_pd();
    if (cqs_.empty()) return create_cq();
    if (qps_.empty()) return create_qp();
    if (run_.one_in(2)) return modify_qp();
    constexpr std::array kOthers{
        &Caller::allocate_pd, &Caller::register_region,   &Caller::register_region,  &Caller::allocate_window,
        &Caller::create_cq,   &Caller::resize_cq,         &Caller::create_srq,       &Caller::modify_srq,
        &Caller::create_ah,   &Caller::create_qp,         &Caller::change_group,     &Caller::change_group,
        &Caller::query,       &Caller::destroy_something, &Caller::destroy_something};
    (this->*kOthers[run_.below(kOthers.size())])();
  }

 private:
  template <typename Object>
  Object* one_of(const std::vector<Object*>& objects) {
    const std::size_t index = run_.below(objects.size());
    run_.say("#" + std::to_string(index));
    return objects[index];
  }

  template <typename Object>
  void keep(std::vector<Object*>& objects, Object* object) {
    if (run_.made(object)) objects.push_back(object);
  }

  template <typename Object>
  void destroy(const char* verb, int (*function)(Object*), std::vector<Object*>& objects) {
    if (objects.empty()) return;
    run_.say(verb);
    Object* object = one_of(objects);
    if (run_.gave(function(object))) std::erase(objects, object);
  }

  void destroy_something() {
    switch (run_.below(7)) {
      case 0: return destroy("ibv_dealloc_pd", ibv_dealloc_pd, pds_);
      case 1: return destroy("ibv_destroy_cq", ibv_destroy_cq, cqs_);
      case 2: return destroy("ibv_destroy_srq", ibv_destroy_srq, srqs_);
      case 3: return destroy("ibv_dereg_mr", ibv_dereg_mr, regions_);
      case 4: return destroy("ibv_dealloc_mw", ibv_dealloc_mw, windows_);
      case 5: return destroy("ibv_destroy_ah", ibv_destroy_ah, handles_);
      default: return destroy("ibv_destroy_qp", ibv_destroy_qp, qps_);
    }
  }

  std::uint32_t size_within(int limit, const char* zero, const char* beyond) {
    return run_.usually<std::uint32_t>(4, {{zero, 0}, {beyond, static_cast<std::uint32_t>(limit) + 1}});
  }

  void allocate_pd() {
    run_.say("ibv_alloc_pd");
    keep(pds_, ibv_alloc_pd(adapter_.context));
  }

  void register_region() {
    static std::uint8_t* const kPages = map_pages();
    constexpr unsigned kWrite = IBV_ACCESS_LOCAL_WRITE;
    run_.say("ibv_reg_mr");
    ibv_pd* pd = one_of(pds_);
    unsigned access = run_.any<unsigned>({{"no-access", 0},
                                          {"write", kWrite},
                                          {"remote-read", IBV_ACCESS_REMOTE_READ},
                                          {"bind", IBV_ACCESS_MW_BIND},
                                          {"relaxed", IBV_ACCESS_RELAXED_ORDERING},
                                          {"remote-write", kWrite | IBV_ACCESS_REMOTE_WRITE}});
    const auto offset = run_.usually<std::size_t>(
        0, {{"unaligned", 5}, {"read-only", kPage}, {"inaccessible", 2 * kPage}, {"past-file", 3 * kPage}});
    const auto length = run_.usually<std::size_t>(
        100, {{"empty", 0}, {"into-read-only", kPage + 1}, {"wrapping", ~std::size_t{0}}});
    access = run_.usually<unsigned>(access, {{"but-only-remote-write", IBV_ACCESS_REMOTE_WRITE},
                                             {"but-only-atomic", IBV_ACCESS_REMOTE_ATOMIC},
                                             {"but-on-demand", IBV_ACCESS_ON_DEMAND},
                                             {"but-huge-pages", IBV_ACCESS_HUGETLB},
                                             {"but-unknown-flag", 1U << 15}});
    const auto address = reinterpret_cast<std::uintptr_t>(kPages + offset);
    const auto iova = run_.usually<std::uint64_t>(address, {{"iova-0", 0}, {"iova-shifted", address + 8}});
    keep(regions_, ibv_reg_mr_iova2(pd, kPages + offset, length, iova, access));
  }

  void allocate_window() {
    run_.say("ibv_alloc_mw");
    ibv_pd* pd = one_of(pds_);
    const int type = run_.any<int>({{"type-1", 1}, {"type-2", 2}, {"type-3", 3}});
    keep(windows_, ibv_alloc_mw(pd, static_cast<ibv_mw_type>(type)));
  }

  void create_cq() {
    run_.say("ibv_create_cq");
    const auto entries = static_cast<int>(size_within(limits_.max_cqe, "no-entries", "too-many-entries"));
    const int vector =
        run_.usually(0, {{"vector-beyond", adapter_.context->num_comp_vectors}, {"vector-negative", -1}});
    const auto flags = run_.usually(
        0U, {{"ignoring-overruns", IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN}, {"unknown-flag", 1U << 9}});
    if (flags == 0) return keep(cqs_, ibv_create_cq(adapter_.context, entries, nullptr, nullptr, vector));
    ibv_cq_init_attr_ex shape{.cqe = 4, .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = flags};
    keep(cqs_, ibv_cq_ex_to_cq(ibv_create_cq_ex(adapter_.context, &shape)));
  }

  void resize_cq() {
    run_.say("ibv_resize_cq");
    ibv_cq* cq = one_of(cqs_);
    run_.gave(
        ibv_resize_cq(cq, static_cast<int>(size_within(limits_.max_cqe, "no-entries", "too-many-entries"))));
  }

  void create_srq() {
    run_.say("ibv_create_srq");
    ibv_pd* pd = one_of(pds_);
    ibv_srq_init_attr shape{.attr = {size_within(limits_.max_srq_wr, "no-receives", "too-many-receives"),
                                     size_within(limits_.max_srq_sge, "no-buffers", "too-many-buffers"),
                                     run_.usually(0U, {{"limit-beyond", 1000}})}};
    keep(srqs_, ibv_create_srq(pd, &shape));
  }

  void modify_srq() {
    if (srqs_.empty()) return;
    run_.say("ibv_modify_srq");
    ibv_srq* srq = one_of(srqs_);
    const int mask = run_.any<int>({{"nothing", 0}, {"size", IBV_SRQ_MAX_WR}, {"limit", IBV_SRQ_LIMIT}});
    ibv_srq_attr change{.max_wr = size_within(limits_.max_srq_wr, "no-receives", "too-many-receives"),
                        .srq_limit = run_.usually(2U, {{"limit-beyond", 1000}})};
    run_.gave(ibv_modify_srq(srq, &change, mask));
  }

  // To the adapter itself, which needs nobody to answer.
  ibv_ah_attr own_address() {
    return {.grh = {.dgid = adapter_.ipv4, .sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1};
  }

  ibv_ah_attr make_up_address() {
    ibv_ah_attr address = own_address();
    address.port_num = run_.usually<std::uint8_t>(1, {{"address-port-0", 0}, {"address-port-2", 2}});
    address.is_global = run_.usually<std::uint8_t>(1, {{"not-global", 0}});
    address.grh.sgid_index = run_.usually<std::uint8_t>(1, {{"empty-gid", 5}, {"ipv6-source", 0}});
    address.grh.dgid = run_.usually(
        adapter_.ipv4, {{"to-ipv6-group", kGroup}, {"to-ipv6", adapter_.link_local}, {"to-zeros", {}}});
    address.sl = run_.usually<std::uint8_t>(0, {{"sl-200", 200}});
    address.grh.flow_label = run_.usually(0U, {{"wide-flow-label", ~0U}});
    address.grh.hop_limit = run_.usually<std::uint8_t>(1, {{"no-hops", 0}});
    return address;
  }

  void create_ah() {
    run_.say("ibv_create_ah");
    ibv_pd* pd = one_of(pds_);
    ibv_ah_attr address = make_up_address();
    keep(handles_, ibv_create_ah(pd, &address));
  }

  void create_qp() {
    run_.say("ibv_create_qp");
    ibv_pd* pd = one_of(pds_);
    int type = run_.any<int>({{"RC", IBV_QPT_RC}, {"UC", IBV_QPT_UC}, {"UD", IBV_QPT_UD}});
    type = run_.usually<int>(
        type,
        {{"but-raw", IBV_QPT_RAW_PACKET}, {"but-GSI", 1}, {"but-XRC", IBV_QPT_XRC_SEND}, {"but-type-6", 6}});
    ibv_qp_init_attr_ex shape{
        .send_cq = one_of(cqs_),
        .recv_cq = one_of(cqs_),
        .srq = !srqs_.empty() && run_.one_in(2) ? one_of(srqs_) : nullptr,
        .cap = {size_within(limits_.max_qp_wr, "no-sends", "too-many-sends"),
                size_within(limits_.max_qp_wr, "no-receives", "too-many-receives"),
                size_within(limits_.max_sge, "no-send-buffers", "too-many-send-buffers"),
                size_within(limits_.max_sge, "no-buffers", "too-many-buffers"),
                run_.usually(0U, {{"much-inline", 1 << 20}})},
        .qp_type = static_cast<ibv_qp_type>(type),
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
        .create_flags = run_.usually(0U, {{"no-multicast-loopback", IBV_QP_CREATE_BLOCK_SELF_MCAST_LB},
                                          {"source-number", IBV_QP_CREATE_SOURCE_QPN}})};
    if (shape.create_flags != 0) shape.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    keep(qps_, ibv_create_qp_ex(adapter_.context, &shape));
  }

  // Once it has drained, which Soft-RoCE does in the background and until when it refuses any change.
  static int state_of(ibv_qp* qp) {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr shape{};
    while (ibv_query_qp(qp, &attributes, IBV_QP_STATE, &shape) == 0 && attributes.sq_draining != 0)
      usleep(100);
    return attributes.qp_state;
  }

  // Only the fields in the mask are spoilt, so that each oddity is one that somebody reads.
  ibv_qp_attr make_up_attributes(int mask) {
    const auto field = [&]<typename Value>(int bit, Value usual, std::initializer_list<Named<Value>> odd) {
      return (mask & bit) != 0 ? run_.usually(usual, odd) : usual;
    };
    const auto too_deep = static_cast<std::uint8_t>(limits_.max_qp_rd_atom + 1);
    using Byte = std::uint8_t;
    return {
        .path_mtu = static_cast<ibv_mtu>(field(IBV_QP_PATH_MTU, 3, {{"mtu-0", 0}, {"mtu-6", 6}})),
        .qkey = field(IBV_QP_QKEY, 7U, {{"controlled-qkey", 0x8001'0000}}),
        .rq_psn = field(IBV_QP_RQ_PSN, 0U, {{"wide-psn", ~0U}}),
        .sq_psn = field(IBV_QP_SQ_PSN, 0U, {{"wide-psn", ~0U}}),
        .dest_qp_num = field(IBV_QP_DEST_QPN, 99U, {{"wide-qp-number", ~0U}}),
        .qp_access_flags = field(IBV_QP_ACCESS_FLAGS, 0U, {{"unknown-access", 1U << 15}}),
        .ah_attr = (mask & IBV_QP_AV) != 0 ? make_up_address() : own_address(),
        .alt_ah_attr = own_address(),
        .pkey_index = field(IBV_QP_PKEY_INDEX, std::uint16_t{0}, {{"pkey-beyond", 500}}),
        .max_rd_atomic = field(IBV_QP_MAX_QP_RD_ATOMIC, Byte{1}, {{"too-many-reads", too_deep}}),
        .max_dest_rd_atomic = field(IBV_QP_MAX_DEST_RD_ATOMIC, Byte{1}, {{"too-many-peer-reads", too_deep}}),
        .min_rnr_timer = field(IBV_QP_MIN_RNR_TIMER, Byte{12}, {{"rnr-timer-32", 32}}),
        .port_num = field(IBV_QP_PORT, Byte{1}, {{"port-0", 0}, {"port-2", 2}}),
        .timeout = field(IBV_QP_TIMEOUT, Byte{14}, {{"timeout-32", 32}}),
        .retry_cnt = field(IBV_QP_RETRY_CNT, Byte{7}, {{"retries-8", 8}}),
        .rnr_retry = field(IBV_QP_RNR_RETRY, Byte{7}, {{"rnr-retries-8", 8}}),
        .alt_port_num = 1};
  }

  // Mostly the next step up, perhaps with one attribute too many or too few.
  void modify_qp() {
    run_.say("ibv_modify_qp");
    ibv_qp* qp = one_of(qps_);
    const int from = state_of(qp);
    int to = from == IBV_QPS_ERR ? IBV_QPS_RESET : std::min<int>(from + 1, IBV_QPS_SQD);
    if (run_.one_in(3)) to = run_.one_in(2) ? from : static_cast<int>(run_.below(kStateNames.size()));
    run_.say(qp->qp_type == IBV_QPT_RC ? "RC" : qp->qp_type == IBV_QPT_UC ? "UC" : "UD");
    run_.say(std::string(kStateNames[from]) + ">" + kStateNames[to]);
    int mask = IBV_QP_STATE | (to > from ? mask_to_reach(to, qp->qp_type) : 0);
    if (to == from || run_.one_in(3)) {
      const std::size_t bit = run_.below(kMaskNames.size());
      mask ^= 1 << bit;
      run_.say(((mask >> bit & 1) != 0 ? "+" : "-") + std::string(kMaskNames[bit]));
    }
    ibv_qp_attr attributes = make_up_attributes(mask);
    attributes.qp_state = static_cast<ibv_qp_state>(to);
    attributes.cur_qp_state = static_cast<ibv_qp_state>(from);
    run_.gave(ibv_modify_qp(qp, &attributes, mask));
  }

  void change_group() {
    const bool attaches = run_.one_in(2);
    run_.say(attaches ? "ibv_attach_mcast" : "ibv_detach_mcast");
    ibv_qp* qp = one_of(qps_);
    auto lid = run_.any<std::uint16_t>({{"lid-0", 0}, {"multicast-lid", 0xC001}});
    const ibv_gid group = run_.usually<ibv_gid>(kGroup, {{"unicast", adapter_.ipv4}});
    // Soft-RoCE loses count of a queue pair that is in one group under two LIDs, and can never free it.
    if (attaches) lid = lids_.emplace(qp->qp_num, lid).first->second;
    run_.gave(attaches ? ibv_attach_mcast(qp, &group, lid) : ibv_detach_mcast(qp, &group, lid));
  }

  void query() {
    const auto port = run_.any<std::uint8_t>({{"query port-0", 0}, {"query port-1", 1}, {"query port-2", 2}});
    const int index = run_.usually(0, {{"index-negative", -1}, {"index-beyond", 5000}});
    ibv_port_attr attributes{};
    ibv_gid gid{};
    __be16 pkey = 0;
    run_.saw(std::to_string(ibv_query_port(adapter_.context, port, &attributes)) + " " +
             std::to_string(ibv_query_gid(adapter_.context, port, index, &gid)) + " " +
             std::to_string(ibv_query_pkey(adapter_.context, port, index, &pkey)));
  }

  Episode& run_;
  const Adapter& adapter_;
  const ibv_device_attr& limits_;
  std::vector<ibv_pd*> pds_;
  std::vector<ibv_mr*> regions_;
  std::vector<ibv_mw*> windows_;
  std::vector<ibv_cq*> cqs_;
  std::vector<ibv_srq*> srqs_;
  std::vector<ibv_ah*> handles_;
  std::vector<ibv_qp*> qps_;
  std::map<std::uint32_t, std::uint16_t> lids_;
};

}  // namespace

void call_verbs(Episode& episode, const Adapter& adapter) {
  Caller caller(episode, adapter);
  for (int call = 0; call < kCalls; ++call) caller.call_one();
}

}  // namespace random_calls
