// A power shelf: twelve modules running their firmware, the segment between them, and the bus bar they feed.
#pragma once

#include <deque>

#include "manage/shelf/emulator.h"
#include "manage/shelf/master_ends.h"
#include "manage/shelf/monitor.h"
#include "os/unix_socket.h"

namespace cnuas::manage::shelf {

struct ShelfSpec {
  std::uint8_t number = 0;
  std::filesystem::path directory;  // made if need be
  std::filesystem::path firmware;
  std::function<std::unique_ptr<Emulator>(Emulator::Setup)> make_emulator;
  std::function<void(const std::string&)> on_death;
};

class Shelf {
 public:
  enum class State { kStarting, kRunning, kPulled, kDead };

  Shelf(os::EventLoop& loop, const ShelfSpec& spec);
  ~Shelf();

  modbus::Segment& segment() { return segment_; }
  const std::string& pty() const { return pty_.path(); }
  std::uint16_t tcp_port() const { return tcp_.port(); }
  Readings readings() const;
  // Whether every module's firmware has started, and whether each has answered too. Both stay true.
  bool started() const { return started_; }
  bool ready();

  // Modules are numbered as in slots(). One that is put in is new, and a new BBU is full.
  State state(std::size_t module) const;
  void pull(std::size_t module);
  void insert(std::size_t module);
  Fault fault(std::size_t module) const;
  void set_fault(std::size_t module, Fault fault);

  bool mains() const { return mains_; }
  void set_mains(bool on);
  std::uint16_t battery_speed() const { return battery_speed_; }
  void set_battery_speed(std::uint16_t speed);
  // What the rack draws if the bus bar is live.
  void set_demand(std::uint32_t watts);
  std::uint32_t load() const { return live_ ? demand_ : 0; }

  // The bus bar goes dead when the modules offer less than is drawn, and comes back when the PSUs alone offer
  // enough.
  bool live() const { return live_; }
  Observers<>& bus_observers() { return bus_observers_; }

 private:
  struct Module;

  void hear(Module& module, Bytes bytes);
  void disconnect(Module& module, State state);
  void balance();
  void balance_and_read_again();

  os::EventLoop& loop_;
  std::uint8_t number_;
  modbus::Segment segment_;
  Monitor monitor_;
  PtyEnd pty_;
  TcpEnd tcp_;
  std::vector<std::unique_ptr<Module>> modules_;
  bool started_ = false;
  bool ready_ = false;
  bool mains_ = true;
  bool live_ = true;
  std::uint16_t battery_speed_ = 1;
  std::uint32_t demand_ = 0;
  Observers<> bus_observers_;
  std::unique_ptr<Emulator> emulator_;
};

}  // namespace cnuas::manage::shelf
