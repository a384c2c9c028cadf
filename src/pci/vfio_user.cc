// The server's side of vfio-user (docs/interop/vfio-user.rst in QEMU).
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>

#include "os/stream.h"
#include "pci/device.h"
#include "pci/transport.h"
#include "pci/wire_struct.h"

namespace cnuas::pci {
namespace {

enum class Command : std::uint16_t {
  kVersion = 1,
  kDmaMap,
  kDmaUnmap,
  kDeviceInfo,
  kRegionInfo,
  kInterruptInfo = 7,
  kSetInterrupts,
  kRegionRead,
  kRegionWrite,
  kReset = 13,
};

struct Header {
  static constexpr std::uint32_t kReply = 1, kNoReply = 0x10, kError = 0x20;

  std::uint16_t id;
  Command command;
  std::uint32_t size, flags, error;
};

struct DmaMap {
  std::uint32_t size, flags;
  std::uint64_t file_offset;
  Range range;
};

struct DmaUnmap {
  std::uint32_t size, flags;
  Range range;
};

struct DeviceInfo {
  std::uint32_t size, flags, regions, interrupt_kinds;
};

struct InterruptSet {
  std::uint32_t size, flags, kind, first, count;
};

struct RegionAccess {
  std::uint64_t offset;
  std::uint32_t region, count;
};

constexpr std::uint32_t kMaxTransfer = 4096;
constexpr std::size_t kMaxMessage = 2 * kMaxTransfer;
constexpr std::array<std::uint16_t, 2> kVersion{0, 0};
constexpr char kCapabilities[] = R"({"capabilities": {"max_msg_fds": 8, "max_data_xfer_size": 4096}})";

class VfioUserServer {
 public:
  VfioUserServer(os::EventLoop& loop, Link link, const FunctionMaker& make)
      : stream_(loop, std::move(link.socket), [this](Bytes waiting) { return take_message(waiting); }),
        // QEMU keeps the table and the masks itself, and wants only the vector's number.
        device_(make, [this](const Msix::Message& message) {
          return vectors_[message.vector] && eventfd_write(vectors_[message.vector].get(), 1) == 0;
        }) {}

 private:
  std::size_t take_message(Bytes waiting) {
    if (waiting.size() < sizeof(Header)) return 0;
    const auto request = read_as<Header>(waiting);
    if (request.size < sizeof request || request.size > kMaxMessage) stream_.close();
    if (stream_.closed() || waiting.size() < request.size) return 0;

    answer_.clear();
    const std::uint32_t error = handle(request.command, waiting.first(request.size).subspan(sizeof request),
                                       stream_.take_descriptors(request.size));
    if (error != 0) answer_.clear();
    const Header reply{request.id, request.command, static_cast<std::uint32_t>(sizeof reply + answer_.size()),
                       error == 0 ? Header::kReply : Header::kReply | Header::kError, error};
    if ((request.flags & Header::kNoReply) == 0) stream_.send(bytes_of(reply), answer_);
    return request.size;
  }

  // This and the next few give an errno, or 0.
  std::uint32_t handle(Command command, Bytes body, std::vector<os::Fd> files) {
    switch (command) {
      case Command::kVersion: answer(bytes_of(kVersion)); return answer(bytes_of(kCapabilities));
      case Command::kDmaMap: return map_memory(read_as<DmaMap>(body), files);
      case Command::kDmaUnmap: return unmap_memory(read_as<DmaUnmap>(body));
      case Command::kDeviceInfo:
        return answer(bytes_of(DeviceInfo{sizeof(DeviceInfo), VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                                          VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS}));
      case Command::kRegionInfo: return describe_region(read_as<vfio_region_info>(body).index);
      case Command::kInterruptInfo: return describe_interrupts(read_as<vfio_irq_info>(body).index);
      case Command::kSetInterrupts: return set_interrupts(read_as<InterruptSet>(body), std::move(files));
      case Command::kRegionRead:
      case Command::kRegionWrite: return access_region(body, command == Command::kRegionWrite);
      case Command::kReset: device_.reset(); return 0;
      default: return ENOTSUP;
    }
  }

  std::uint32_t answer(Bytes part) {
    answer_.insert(answer_.end(), part.begin(), part.end());
    return 0;
  }

  // Firmware comes without a file, or read-only, and is no target for DMA.
  std::uint32_t map_memory(const DmaMap& map, const std::vector<os::Fd>& files) {
    if (files.empty() || (map.flags & VFIO_DMA_MAP_FLAG_WRITE) == 0) return 0;
    return device_.ram().add(map.range, files.front().get(), map.file_offset) ? 0 : EINVAL;
  }

  std::uint32_t unmap_memory(const DmaUnmap& unmap) {
    device_.ram().remove((unmap.flags & VFIO_DMA_UNMAP_FLAG_ALL) != 0 ? Range{0, UINT64_MAX} : unmap.range);
    return answer(bytes_of(unmap));
  }

  std::uint32_t size_of(std::uint32_t region) const {
    return region == VFIO_PCI_CONFIG_REGION_INDEX ? ConfigSpace::kSize : device_.config().bar_size(region);
  }

  std::uint32_t describe_region(std::uint32_t index) {
    vfio_region_info info{.argsz = sizeof info, .index = index, .size = size_of(index)};
    if (info.size != 0) info.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
    return answer(bytes_of(info));
  }

  std::uint32_t describe_interrupts(std::uint32_t kind) {
    const std::uint32_t count = kind == VFIO_PCI_MSIX_IRQ_INDEX ? device_.identity().vectors : 0;
    return answer(bytes_of(vfio_irq_info{sizeof(vfio_irq_info), VFIO_IRQ_INFO_EVENTFD, kind, count}));
  }

  std::uint32_t set_interrupts(const InterruptSet& set, std::vector<os::Fd> files) {
    if (set.kind != VFIO_PCI_MSIX_IRQ_INDEX || (set.flags & VFIO_IRQ_SET_ACTION_TRIGGER) == 0) return 0;
    if (set.first > vectors_.size() || set.count > vectors_.size() - set.first) return EINVAL;
    if (set.count == 0) vectors_ = {};
    if ((set.flags & VFIO_IRQ_SET_DATA_EVENTFD) == 0) return 0;
    files.resize(set.count);
    std::ranges::move(files, vectors_.begin() + set.first);
    device_.deliver_interrupts();
    return 0;
  }

  std::uint32_t access_region(Bytes body, bool writes) {
    const auto access = read_as<RegionAccess>(body);
    const std::uint32_t end = size_of(access.region);
    if (access.count > kMaxTransfer || access.offset > end || access.count > end - access.offset)
      return EINVAL;
    if (writes && body.size() != sizeof access + access.count) return EINVAL;
    answer(bytes_of(access));

    const bool config = access.region == VFIO_PCI_CONFIG_REGION_INDEX;
    const unsigned widest = config ? 4 : 8;
    for (std::uint32_t done = 0; done < access.count; done += widest) {
      const auto offset = static_cast<std::uint32_t>(access.offset + done);
      const unsigned size = std::min(widest, access.count - done);
      if (!writes) {
        const std::uint64_t value =
            config ? device_.config().read(offset, size) : device_.read(access.region, offset, size);
        answer(bytes_of(value).first(size));
        continue;
      }
      const auto value = read_as<std::uint64_t>(body.subspan(sizeof access + done, size));
      config ? device_.write_config(offset, size, static_cast<std::uint32_t>(value))
             : device_.write(access.region, offset, size, value);
    }
    return 0;
  }

  os::Stream stream_;
  std::vector<std::uint8_t> answer_;
  std::array<os::Fd, Msix::kMaxVectors> vectors_;
  Device device_;
};

}  // namespace

Attachment serve_vfio_user(os::EventLoop& loop, Link link, const FunctionMaker& make) {
  return std::make_shared<VfioUserServer>(loop, std::move(link), make);
}

}  // namespace cnuas::pci
