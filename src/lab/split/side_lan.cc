#include "lab/split/side_lan.h"

#include <linux/if_ether.h>
#include <unistd.h>

namespace cnuas::lab::split {
namespace {

// Past this, frames are dropped as from any full queue, and TCP slows down.
constexpr std::size_t kMostBacklog = 8 << 20;

bool is_for_all(Bytes frame) { return (frame[0] & 1) != 0; }

}  // namespace

SideLan::SideLan(Lab& lab, mesh::Post& post)
    : placement_(lab.plan().placement),
      post_(post),
      arrivals_(post.inbox(mesh::Topic::kSideFrame).add([this](std::size_t, Bytes frame) {
        if (frame.size() >= ETH_HLEN) deliver(frame);
      })) {
  for (const Blade& blade : lab.blades()) {
    if (blade.plan().settings.link_layer != rdma::LinkLayer::kInfiniBand) continue;
    // A split lab has no guests.
    const BladeNetwork* network = dynamic_cast<const HostBlade&>(blade).network();
    for (std::size_t index = 0; index < blade.adapters().size(); ++index) {
      const int tap = network != nullptr ? network->tap(index) : -1;
      stations_[blade.adapters()[index]->config().mac.bytes] = {placement_.host_of(blade.plan()), tap};
      if (tap < 0) continue;
      watches_.emplace_back(lab.loop(), tap, EPOLLIN, [this, tap, own = watches_.size()](std::uint32_t) {
        read_from_tap(tap, watches_[own], [this](Bytes frame) { send(frame); });
      });
    }
  }
}

void SideLan::send(Bytes frame) {
  const auto send_to = [&](std::size_t host) {
    if (host == placement_.own_host) return deliver(frame);
    if (post_.backlog(host) < kMostBacklog) post_.send(host, mesh::Topic::kSideFrame, frame, {});
  };
  if (is_for_all(frame)) {
    for (std::size_t host = 0; host < placement_.hosts; ++host) send_to(host);
  } else if (const auto station = stations_.find(pci::read_as<Mac>(frame)); station != stations_.end()) {
    send_to(station->second.host);
  }
}

// A write fails only while a program has taken the device down, and then the frame is rightly lost.
void SideLan::deliver(Bytes frame) const {
  const auto give = [&](const Station& station) {
    if (station.tap >= 0) std::ignore = write(station.tap, frame.data(), frame.size());
  };
  if (is_for_all(frame)) {
    const auto sender = pci::read_as<Mac>(frame.subspan(ETH_ALEN));
    for (const auto& [mac, station] : stations_) {
      if (mac != sender) give(station);
    }
  } else if (const auto station = stations_.find(pci::read_as<Mac>(frame)); station != stations_.end()) {
    give(station->second);
  }
}

}  // namespace cnuas::lab::split
