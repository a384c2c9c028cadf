#include "gpu/function/gpu_function.h"

#include <cnuas_gpu.h>
#include <sys/eventfd.h>

#include <cstring>

#include "gpu/device/command_queue.h"
#include "gpu/device/context.h"
#include "gpu/function/calls.h"
#include "gpu/link/relay.h"

namespace cnuas::gpu::function {
namespace {

constexpr std::uint32_t kProcessingAccelerator = 0x12'00'00;
constexpr std::uint64_t kPageBytes = pci::GuestMemory::kPageSize;
// Each may have a thread. A program has one for each of its own threads and streams that is busy.
constexpr std::size_t kMostMailboxes = 256;
constexpr std::size_t kMostExports = 65536;

template <typename Plain>
MutableBytes bytes_of(Plain* first, std::size_t count = 1) {
  return {reinterpret_cast<std::uint8_t*>(first), count * sizeof(Plain)};
}

// Carries the addresses of finished commands from any thread to the loop.
class Completions {
 public:
  int signal() const { return signal_.get(); }

  void post(std::uint64_t command) {
    const std::lock_guard lock(mutex_);
    commands_.push_back(command);
    eventfd_write(signal_.get(), 1);
  }

  std::vector<std::uint64_t> take() {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    eventfd_read(signal_.get(), &count);
    return std::exchange(commands_, {});
  }

 private:
  os::Fd signal_{os::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")};
  std::mutex mutex_;
  std::vector<std::uint64_t> commands_;
};

// Guest pages that a context can reach. The driver may reuse them only when nothing holds this.
struct Mapping {
  ~Mapping() {
    if (on_end) on_end();
  }

  pci::View view;
  std::function<void()> on_end;
};

struct Mailbox {
  std::shared_ptr<CommandQueue> queue = std::make_shared<CommandQueue>();
  std::atomic<bool> busy = false;
  std::string data;  // of the last reply
};

struct Client {
  Client(std::unique_ptr<Memory> memory, std::uint64_t first_address)
      : context(std::move(memory), first_address) {}

  Context context;
  std::map<std::uint64_t, std::shared_ptr<Mapping>> mappings;
  std::map<std::uint64_t, Mailbox> mailboxes;
  link::GuestLanes lanes;
  std::map<std::uint64_t, Region> exports;  // by the driver's number
};

void carry_out(Client& client, const Request& request, const std::byte* data, Reply& reply,
               std::string& result) {
  using Kind = Request::Kind;
  Context& context = client.context;
  if (request.version != kCallsVersion) {
    throw DeviceError(Status::kDeviceUnavailable, "the program's CnuasRT is of another version than the lab");
  }
  switch (request.kind) {
    case Kind::kState: reply.state = context.state(); return;
    case Kind::kAllocate: reply.address = context.allocate(request.bytes); return;
    case Kind::kRelease: return context.release(request.to);
    case Kind::kCopy: return context.copy(request.to, request.from, request.bytes);
    case Kind::kFill: return context.fill(request.to, static_cast<std::byte>(request.from), request.bytes);
    case Kind::kMultiply: return context.multiply(request.product);
    case Kind::kLoad: {
      const std::size_t bytes = std::min<std::uint64_t>(request.bytes, ptx::kMaxModuleBytes + 1);
      const std::shared_ptr<std::byte> text = context.reach(request.from, bytes);
      result = describe_module(
          context.load(ModuleText::holding({reinterpret_cast<const char*>(text.get()), bytes})));
      return;
    }
    case Kind::kUnload: return context.unload(request.call.module);
    case Kind::kDescribe:
      result = describe_kernel(context.describe(request.call.module, request.call.kernel));
      return;
    case Kind::kLaunch:
      return context.launch(request.call, std::vector(data, data + std::min(request.bytes, kDataRoom)),
                            result);
    case Kind::kOpenLane: reply.address = client.lanes.add(context.plug()); return;
    case Kind::kCloseLane: return client.lanes.close(request.to);
    case Kind::kReceiveFrame: result = client.lanes.receive(request.to); return;
    case Kind::kSendFrame:
      reply.address = client.lanes.send(
          request.to, {reinterpret_cast<const std::uint8_t*>(data), std::min(request.bytes, kDataRoom)});
      return;
    default: throw DeviceError(Status::kNotSupported, "the device has no such request");
  }
}

void answer(Client& client, Mailbox& mailbox, std::byte* memory) {
  Request request;
  std::memcpy(&request, memory, sizeof request);
  Reply reply;
  std::uint64_t start = 0;
  if (request.kind == Request::Kind::kMore) {
    start = std::min<std::uint64_t>(request.from, mailbox.data.size());
  } else {
    std::string words;
    mailbox.data.clear();
    try {
      carry_out(client, request, memory + kDataOffset, reply, mailbox.data);
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const DeviceError*>(&error);
      reply.status = known != nullptr ? known->status() : Status::kLaunchFailure;
      words = error.what();
    }
    reply.result_bytes = mailbox.data.size();
    reply.data_bytes = mailbox.data.append(words).size();
  }
  std::memcpy(memory, &reply, sizeof reply);
  mailbox.data.copy(reinterpret_cast<char*>(memory + kDataOffset), kDataRoom, start);
}

class GpuFunction : public pci::Function {
 public:
  GpuFunction(os::EventLoop& loop, pci::Bus& bus, Admission admit)
      : loop_(loop), bus_(bus), admit_(std::move(admit)) {
    listen();
  }
  ~GpuFunction() override { drop_clients(); }

  pci::Identity identity() const override {
    return {CNUASGPU_PCI_VENDOR, CNUASGPU_PCI_DEVICE, kProcessingAccelerator, CNUASGPU_VERSION, {kPageBytes}};
  }

  std::uint64_t read(unsigned, std::uint32_t offset, unsigned) override {
    return offset == CNUASGPU_REG_VERSION ? CNUASGPU_VERSION : 0;
  }

  void write(unsigned, std::uint32_t offset, unsigned, std::uint64_t value) override {
    const auto number = static_cast<std::uint32_t>(value);
    if (offset == CNUASGPU_REG_STOP && clients_.contains(number)) clients_[number]->context.stop();
    if (offset != CNUASGPU_REG_DOORBELL) return;
    const std::uint64_t at = number * kPageBytes;
    cnuasgpu_command command{};
    if (!bus_.memory().read(at, bytes_of(&command))) return;
    try {
      if (!start(command, at)) finish(at, CNUASGPU_REFUSED);
    } catch (const std::exception&) {
      finish(at, CNUASGPU_REFUSED);
    }
  }

  void reset() override {
    drop_clients();
    listen();
  }

 private:
  // What was started before is never reported.
  void listen() {
    watch_.reset();
    completions_ = std::make_shared<Completions>();
    watch_.emplace(loop_, completions_->signal(), EPOLLIN, [this](std::uint32_t) {
      for (const std::uint64_t command : completions_->take()) finish(command, CNUASGPU_DONE);
    });
  }

  void drop_clients() {
    for (const auto& client : clients_) client.second->context.stop();
    clients_.clear();
  }

  void finish(std::uint64_t command, std::uint32_t status) {
    bus_.memory().write(command + offsetof(cnuasgpu_command, status), bytes_of(&status));
    bus_.interrupt(0);
  }

  // False if the command is refused. Otherwise it is finished, now or later.
  bool start(const cnuasgpu_command& command, std::uint64_t at) {
    const auto found = clients_.find(command.context);
    const std::shared_ptr<Client> client = found != clients_.end() ? found->second : nullptr;
    const std::function<void()> done = [completions = completions_, at] { completions->post(at); };
    if (command.opcode == CNUASGPU_CALL) return client && call(client, command.address, done);
    if (command.opcode == CNUASGPU_UNMAP) return client && unmap(*client, command.address, done);
    if (command.opcode == CNUASGPU_CLOSE) {
      if (client) client->context.stop();
      clients_.erase(command.context);
    } else if (command.opcode == CNUASGPU_EXPORT) {
      if (!client || !export_memory(*client, command, at)) return false;
    } else if (command.opcode == CNUASGPU_UNEXPORT) {
      if (!client || client->exports.erase(command.pages) == 0) return false;
    } else if (!(command.opcode == CNUASGPU_OPEN
                     ? !client && open(command)
                     : command.opcode == CNUASGPU_MAP && client && map(*client, command))) {
      return false;
    }
    finish(at, CNUASGPU_DONE);
    return true;
  }

  bool open(const cnuasgpu_command& command) {
    if (!is_in_space(command.address, kGlobalBase)) return false;
    std::unique_ptr<Memory> memory = admit_(command.pid, {command.name, sizeof command.name});
    return memory &&
           clients_.emplace(command.context, std::make_shared<Client>(std::move(memory), command.address))
               .second;
  }

  bool map(Client& client, const cnuasgpu_command& command) {
    if (command.bytes / kPageBytes >= CNUASGPU_MAX_MAP_PAGES || client.mappings.contains(command.address))
      return false;
    const std::uint64_t lead = command.address % kPageBytes;
    std::vector<std::uint64_t> pages(round_up(lead + command.bytes, kPageBytes) / kPageBytes);
    if (!bus_.memory().read(command.pages, bytes_of(pages.data(), pages.size()))) return false;
    std::vector<pci::Range> ranges;
    for (const std::uint64_t page : pages) {
      if (ranges.empty() || ranges.back().address + ranges.back().length != page) ranges.push_back({page, 0});
      ranges.back().length += kPageBytes;
    }
    const auto mapping = std::make_shared<Mapping>();
    if (!ranges.empty()) mapping->view = bus_.memory().view(ranges);
    if (mapping->view.bytes.empty()) return false;
    client.context.map({command.address,
                        command.bytes,
                        {mapping, reinterpret_cast<std::byte*>(mapping->view.bytes.data()) + lead}});
    client.mappings[command.address] = mapping;
    return true;
  }

  bool export_memory(Client& client, const cnuasgpu_command& command, std::uint64_t at) {
    const Region region = client.context.find(command.address, command.bytes, "export");
    std::optional<std::uint64_t> address = client.context.memory().bus_address(region.at(command.address));
    return address && client.exports.size() < kMostExports &&
           client.exports.emplace(command.pages, region).second &&
           bus_.memory().write(at + offsetof(cnuasgpu_command, address), bytes_of(&*address));
  }

  static bool unmap(Client& client, std::uint64_t address, const std::function<void()>& done) {
    if (!client.mappings.contains(address)) return false;
    client.context.release(address);
    client.mappings.extract(address).mapped()->on_end = done;
    return true;
  }

  static bool call(const std::shared_ptr<Client>& client, std::uint64_t address,
                   const std::function<void()>& done) {
    if (!client->mappings.contains(address)) return false;
    if (client->mailboxes.size() == kMostMailboxes && !client->mailboxes.contains(address)) return false;
    Region region = client->context.find(address, kMailboxBytes, "use a mailbox of");
    Mailbox& mailbox = client->mailboxes[address];
    if (mailbox.busy.exchange(true)) return false;
    mailbox.queue->submit([client, &mailbox, memory = region.memory, done] {
      answer(*client, mailbox, memory.get());
      mailbox.busy = false;
      done();
    });
    return true;
  }

  os::EventLoop& loop_;
  pci::Bus& bus_;
  Admission admit_;
  std::map<std::uint32_t, std::shared_ptr<Client>> clients_;
  std::shared_ptr<Completions> completions_;
  std::optional<os::Watch> watch_;
};

}  // namespace

std::unique_ptr<pci::Function> make_gpu_function(os::EventLoop& loop, pci::Bus& bus, Admission admit) {
  return std::make_unique<GpuFunction>(loop, bus, std::move(admit));
}

}  // namespace cnuas::gpu::function
