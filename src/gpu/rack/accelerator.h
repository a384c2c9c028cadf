#pragma once

#include <mutex>
#include <string_view>

#include "gpu/device/memory.h"
#include "gpu/rack/protocol.h"
#include "os/fd.h"

namespace cnuas::gpu::rack {

// One accelerator's memory, which is a memfd, and its lines on the board. Safe to use from any thread.
class Accelerator {
 public:
  // One process's share. All that it holds is given back when it ends.
  class Tenant : public Memory {
   public:
    Tenant(Accelerator& accelerator, std::uint32_t line) : accelerator_(accelerator), line_(line) {}
    ~Tenant() override;

    std::uint32_t line() const { return line_; }
    std::optional<std::uint64_t> take(std::uint64_t bytes);
    bool give_back(std::uint64_t offset);
    // The first gives an allocation's key, which is the proposal unless it has one. The second holds it too.
    std::optional<std::uint64_t> publish(std::uint64_t offset, std::uint64_t proposal);
    std::optional<std::uint64_t> borrow(std::uint64_t key);

    std::uint64_t total_bytes() override { return accelerator_.bytes_; }
    std::uint64_t free_bytes() override;
    std::shared_ptr<std::byte> allocate(std::uint64_t bytes) override;
    void note_work(bool starts) override;
    std::string link_socket() override { return accelerator_.link_socket_; }
    std::optional<std::uint64_t> bus_address(const std::byte* byte) override;

   private:
    User& user() const { return accelerator_.users_[line_]; }

    Accelerator& accelerator_;
    std::uint32_t line_;
    std::multimap<std::uint64_t, std::uint64_t> held_;  // sizes by offset; 0 for what it has borrowed
  };

  Accelerator(std::uint64_t bytes, std::array<User, kMaxUsers>& users, std::string link_socket,
              std::uint64_t aperture);

  int file() const { return file_.get(); }
  std::uint64_t bytes() const { return bytes_; }
  // Null if it has as many as it can show.
  std::unique_ptr<Tenant> admit(std::uint32_t pid, std::string_view name);

 private:
  std::uint64_t bytes_;
  std::array<User, kMaxUsers>& users_;
  std::string link_socket_;
  std::uint64_t aperture_;
  os::Fd file_;
  std::mutex mutex_;  // for all that follows, and for the tenants' own state
  Extents extents_;
  struct Published {
    std::uint64_t key;
    unsigned holders = 1;
  };
  std::map<std::uint64_t, Published> published_;  // by offset
  std::map<std::uint64_t, std::uint64_t> offsets_by_key_;
  std::array<bool, kMaxUsers> line_taken_{};
  std::shared_ptr<std::byte> mapping_;  // made when a guest first needs it
};

}  // namespace cnuas::gpu::rack
