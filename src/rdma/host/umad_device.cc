#include "rdma/host/umad_device.h"

#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

namespace cnuas::rdma::host {
namespace {

using subnet::AgentSpec;
using subnet::MadAddress;
using subnet::MadClass;
using subnet::read_as;
using Buffer = std::vector<std::uint8_t>;

constexpr std::size_t kMaxAgents = 32;
// What may wait for a program that does not read. More is dropped, as management datagrams may be.
constexpr std::size_t kMaxWaitingBytes = 64 << 20;
// So that one program cannot keep the loop from the others, and more than a socket holds.
constexpr int kSendsPerTurn = 64;
constexpr int kSendsBeforeCall = 4096;

MadAddress address_in(const ib_user_mad_hdr& header) {
  MadAddress address{Lid{be16toh(header.lid)}, be32toh(header.qpn), header.sl, header.path_bits,
                     header.pkey_index};
  if (header.grh_present != 0) {
    address.grh = {
        {}, Gid::from_bytes(header.gid), be32toh(header.flow_label), header.traffic_class, header.hop_limit};
  }
  return address;
}

ib_user_mad_hdr header_for(std::uint32_t agent, const MadAddress& peer, int status) {
  ib_user_mad_hdr header{.id = agent,
                         .status = static_cast<std::uint32_t>(status),
                         .qpn = htobe32(peer.qp),
                         .lid = htobe16(raw(peer.lid)),
                         .sl = peer.service_level,
                         .path_bits = peer.path_bits,
                         .grh_present = peer.grh.has_value(),
                         .pkey_index = peer.pkey_index};
  if (peer.grh) {
    header.hop_limit = peer.grh->hop_limit;
    header.traffic_class = peer.grh->traffic_class;
    header.flow_label = htobe32(peer.grh->flow_label);
    std::ranges::copy(peer.grh->destination.bytes, header.gid);
  }
  return header;
}

template <typename Request>
AgentSpec spec_from(const Request& request, std::uint32_t oui, bool rmpp_by_program) {
  using Rmpp = AgentSpec::Rmpp;
  const MadClass management_class{request.mgmt_class};
  if (request.qpn > 1 || request.rmpp_version > 1)
    throw VerbError(EINVAL, "the QP and RMPP version must be 0 or 1");
  AgentSpec spec{.rmpp = rmpp_by_program             ? Rmpp::kByAgent
                         : request.rmpp_version != 0 ? Rmpp::kByPort
                                                     : Rmpp::kNone};
  if (request.mgmt_class == 0) return spec;
  if (subnet::is_subnet_management(management_class) != (request.qpn == 0) ||
      (request.rmpp_version != 0 && !subnet::class_has_rmpp(management_class)) ||
      (subnet::has_oui(management_class) && oui == 0)) {
    throw VerbError(EINVAL, "the QP, RMPP version or OUI does not suit management class {:#x}",
                    request.mgmt_class);
  }
  // Linux's tables end here, and only the directed route's class lies beyond.
  constexpr unsigned kClasses = 80, kDirectedRoute = 0x81, kVersions = 0x83;
  if ((request.mgmt_class >= kClasses && request.mgmt_class != kDirectedRoute) ||
      request.mgmt_class_version >= kVersions || oui > 0xFF'FFFF) {
    throw VerbError(EINVAL, "there is no management class {:#x} of version {} and OUI {:#x}",
                    request.mgmt_class, request.mgmt_class_version, oui);
  }
  spec.management_class = management_class;
  spec.class_version = request.mgmt_class_version;
  spec.oui = oui;
  const Bytes mask = bytes_of(request.method_mask);
  for (std::size_t method = 0; method < spec.methods.size(); ++method) {
    spec.methods[method] = (mask[method / 8] >> method % 8 & 1) != 0;
  }
  constexpr unsigned kConnectionManagement = 0x07, kItsVersion = 2, kSend = 0x03;
  if (request.mgmt_class == kConnectionManagement && spec.class_version == kItsVersion && spec.methods[kSend])
    throw VerbError(EINVAL, "the connection manager serves that class already");
  return spec;
}

// See "Management devices" in protocol.h.
class UmadFile : public DeviceFile {
 public:
  UmadFile(os::EventLoop& loop, subnet::MadPort& port, Nic& adapter)
      : port_(port),
        adapter_(adapter),
        ends_(make_socket_pair()),
        watch_(loop, ends_[0].get(), EPOLLIN, [this](std::uint32_t) {
          take_sends(kSendsPerTurn);
          flush();
        }) {}

  ~UmadFile() override { take_sends(kSendsBeforeCall); }

  std::vector<int> descriptors_for_program() const override { return {ends_[1].get()}; }

  void handle(SystemCall& call) override {
    take_sends(kSendsBeforeCall);
    switch (call.request().call) {
      case Call::kIoctl: return control(call);
      case Call::kWrite: return write(call);
      case Call::kRead: return read_long(call);
      default: return call.finish(-EINVAL);
    }
  }

 private:
  static std::array<os::Fd, 2> make_socket_pair() {
    int ends[2];
    os::checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "open a management device");
    return {os::Fd(ends[0]), os::Fd(ends[1])};
  }

  void control(SystemCall& call) {
    switch (call.request().argument) {
      case IB_USER_MAD_ENABLE_PKEY:
        if (used_) throw VerbError(EINVAL, "an agent has been registered already");
        header_size_ = sizeof(ib_user_mad_hdr);
        break;
      case IB_USER_MAD_REGISTER_AGENT: {
        const auto request = read_as<ib_user_mad_reg_req>(call.body());
        add_agent(call, spec_from(request, load_big_endian<std::uint32_t, 3>(request.oui), false));
        break;
      }
      case IB_USER_MAD_REGISTER_AGENT2: {
        const auto request = read_as<ib_user_mad_reg_req2>(call.body());
        if (const std::uint32_t known = IB_USER_MAD_REG_FLAGS_CAP; (request.flags & ~known) != 0) {
          call.store(call.request().address + offsetof(ib_user_mad_reg_req2, flags), bytes_of(known));
          return call.finish(-EINVAL);
        }
        const bool first = !used_;
        add_agent(call, spec_from(request, request.oui, request.flags != 0));
        if (first) header_size_ = sizeof(ib_user_mad_hdr);
        break;
      }
      case IB_USER_MAD_UNREGISTER_AGENT: agent(read_as<std::uint32_t>(call.body())).reset(); break;
      default: return call.finish(-ENOTTY);
    }
    call.finish(0);
  }

  std::unique_ptr<subnet::MadAgent>& agent(std::uint32_t id) {
    if (id >= kMaxAgents || !agents_[id]) throw VerbError(EINVAL, "there is no agent {}", id);
    return agents_[id];
  }

  void add_agent(SystemCall& call, AgentSpec spec) {
    const auto id =
        static_cast<std::uint32_t>(std::find(agents_.begin(), agents_.end(), nullptr) - agents_.begin());
    if (id == kMaxAgents) throw VerbError(ENOMEM, "a file has at most {} agents", kMaxAgents);
    spec.on_message = [this, id](const subnet::MadMessage& message) {
      post(header_for(id, message.peer, 0), message.bytes);
    };
    spec.on_timeout = [this, id](const MadAddress& peer, const subnet::MadHeader& request) {
      post(header_for(id, peer, ETIMEDOUT), bytes_of(request));
    };
    agents_[id] = std::make_unique<subnet::MadAgent>(port_, std::move(spec));
    used_ = true;
    call.store(call.request().address, bytes_of(id));
  }

  void write(SystemCall& call) {
    Buffer long_message;
    if (!call.descriptors().empty()) {
      if (call.request().argument > subnet::kMaxRmppMessage) return call.finish(-EINVAL);
      // Only a memfd has seals, and nothing else is sure not to block.
      const int memfd = call.descriptors().front().get();
      os::checked(fcntl(memfd, F_GET_SEALS), "take a message");
      long_message.resize(call.request().argument);
      long_message.resize(
          os::checked(pread(memfd, long_message.data(), long_message.size(), 0), "take a message"));
    }
    const Bytes written = long_message.empty() ? call.body() : long_message;
    send(written);
    call.finish(std::ssize(written));
  }

  void send(Bytes written) {
    if (written.size() < header_size_ + sizeof(subnet::RmppPrefix))
      throw VerbError(EINVAL, "a MAD is too short");
    const auto header = read_as<ib_user_mad_hdr>(written.first(header_size_));
    agent(header.id)->send(
        {address_in(header), {written.begin() + header_size_, written.end()}},
        {std::chrono::milliseconds(std::min<std::uint32_t>(header.timeout_ms, INT32_MAX)), header.retries});
  }

  // The write has succeeded already, so a refusal comes back as a failed send does.
  void take_sends(int at_most) {
    std::array<std::uint8_t, kShortMadMessage> buffer;
    for (ssize_t size = 0;
         at_most-- > 0 && (size = recv(ends_[0].get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
      const Bytes written = Bytes(buffer).first(size);
      try {
        send(written);
      } catch (const VerbError& error) {
        adapter_.record_mishap(0, fmt::format("a management datagram was not sent: {}", error.what()));
        auto header = read_as<ib_user_mad_hdr>(written);
        header.status = error.code();
        post(header, Bytes(buffer).subspan(header_size_, sizeof(subnet::MadHeader)));
      }
    }
  }

  void post(ib_user_mad_hdr header, Bytes mad) {
    header.length = static_cast<std::uint32_t>(header_size_ + mad.size());
    if (waiting_bytes_ + header.length > kMaxWaitingBytes) {
      return adapter_.port().counters().add(NicCounter::kDropBadManagement);
    }
    Buffer message(header.length);
    std::memcpy(message.data(), &header, header_size_);
    std::ranges::copy(mad, &message[header_size_]);
    if (mad.size() > subnet::kMadSize) {
      waiting_bytes_ += message.size();
      long_messages_.push_back(std::exchange(message, Buffer(kLongMadToken)));
    }
    put_in_socket(std::move(message));
  }

  void put_in_socket(Buffer message) {
    waiting_bytes_ += message.size();
    waiting_.push_back(std::move(message));
    flush();
  }

  void flush() {
    while (!waiting_.empty() && ::send(ends_[0].get(), waiting_.front().data(), waiting_.front().size(),
                                       MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
      waiting_bytes_ -= waiting_.front().size();
      waiting_.pop_front();
    }
    watch_.set_events(waiting_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
  }

  // A buffer that is too small gets the first segment, whose header tells the length, and the message stays.
  void read_long(SystemCall& call) {
    if (long_messages_.empty()) return call.finish(-EAGAIN);
    const Request& request = call.request();
    if (request.argument < long_messages_.front().size()) {
      put_in_socket(Buffer(kLongMadToken));
      if (request.argument < header_size_ + subnet::kMadSize) return call.finish(-EINVAL);
      call.store(request.address, Bytes(long_messages_.front()).first(header_size_ + subnet::kMadSize));
      return call.finish(-ENOSPC);
    }
    const Buffer message = std::move(long_messages_.front());
    long_messages_.pop_front();
    waiting_bytes_ -= message.size();
    os::Fd memfd(os::checked(memfd_create("cnuas-mad", MFD_CLOEXEC), "pass on a message"));
    os::checked(::write(memfd.get(), message.data(), message.size()), "pass on a message");
    call.store_descriptor(request.address, std::move(memfd), Store::Kind::kDescriptor);
    call.finish(std::ssize(message));
  }

  subnet::MadPort& port_;
  Nic& adapter_;
  std::array<os::Fd, 2> ends_;  // ours, then the program's
  os::Watch watch_;
  std::size_t header_size_ = sizeof(ib_user_mad_hdr_old);
  bool used_ = false;
  std::array<std::unique_ptr<subnet::MadAgent>, kMaxAgents> agents_;
  std::deque<Buffer> waiting_;
  std::deque<Buffer> long_messages_;
  std::size_t waiting_bytes_ = 0;
};

// Holding it open is what marks the port as a subnet manager's.
class IssmFile : public DeviceFile {
 public:
  explicit IssmFile(subnet::SubnetAgent& agent)
      : agent_(agent), stand_in_(os::checked(eventfd(0, EFD_CLOEXEC), "open issm")) {
    if (agent.manager_present()) throw VerbError(EAGAIN, "a subnet manager runs on this port already");
    agent.set_manager_present(true);
  }
  ~IssmFile() override { agent_.set_manager_present(false); }

  std::vector<int> descriptors_for_program() const override { return {stand_in_.get()}; }
  void handle(SystemCall& call) override { call.finish(-EINVAL); }

 private:
  subnet::SubnetAgent& agent_;
  os::Fd stand_in_;
};

}  // namespace

std::unique_ptr<DeviceFile> open_umad(os::EventLoop& loop, subnet::MadPort& port, Nic& adapter) {
  return std::make_unique<UmadFile>(loop, port, adapter);
}

void add_umad_devices(os::EventLoop& loop, BladeKernel& kernel,
                      const std::vector<subnet::ManagedNode*>& nodes) {
  kernel.add_sysfs_file("class/infiniband_mad/abi_version", std::to_string(IB_USER_MAD_ABI_VERSION));
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    subnet::ManagedNode* node = nodes[index];
    if (node == nullptr) continue;
    const auto add = [&](std::string_view kind, BladeKernel::Opener open) {
      const std::string name = fmt::format("{}{}", kind, index);
      kernel.add_sysfs_file("class/infiniband_mad/" + name + "/ibdev", fmt::format("rxe{}", index));
      kernel.add_sysfs_file("class/infiniband_mad/" + name + "/port", "1");
      kernel.add_device(name, std::move(open));
    };
    add("umad", [&loop, node, adapter = kernel.spec().adapters[index]](pid_t) {
      return open_umad(loop, node->mads(), *adapter);
    });
    add("issm", [node](pid_t) { return std::make_unique<IssmFile>(node->agent()); });
  }
}

}  // namespace cnuas::rdma::host
