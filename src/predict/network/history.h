#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "predict/network/archive.h"
#include "predict/network/topology.h"

namespace cnuas::predict {

// What some ports did in each stretch of time. The stretches double in length as a run goes on, so the
// memory stays bounded however long it is.
struct History {
  struct Stretch {
    std::int64_t wire_bytes = 0;
    std::int64_t peak_queue_bytes = 0;

    void archive(Archive& archive) { archive(wire_bytes, peak_queue_bytes); }
  };

  Nanos stretch_length = 250;
  std::vector<PortId> ports;
  std::vector<std::vector<Stretch>> rows;  // by stretch, then in the order of `ports`

  Nanos next_sample() const {
    return ports.empty() ? kNoTime : stretch_length * static_cast<Nanos>(rows.size() + 1);
  }
  std::size_t max_rows() const {
    return std::clamp<std::size_t>(std::bit_floor((std::size_t{1} << 21) / (ports.size() + 1)), 32, 512);
  }

  void add_row(std::vector<Stretch> row) {
    rows.push_back(std::move(row));
    if (rows.size() == max_rows()) halve();
  }

  // Gives the history a shape that depends only on `end`, and not on how far sampling happened to go.
  void close(std::vector<Stretch> last_row, Nanos end) {
    rows.push_back(std::move(last_row));
    while (end / stretch_length >= static_cast<Nanos>(max_rows() / 2)) halve();
    const auto wanted = static_cast<std::size_t>(end / stretch_length + 1);
    for (; rows.size() > wanted; rows.pop_back()) merge(rows[wanted - 1], rows.back());
    rows.resize(wanted, std::vector<Stretch>(ports.size()));
  }

  void archive(Archive& archive) { archive(stretch_length, ports, rows); }

 private:
  static void merge(std::vector<Stretch>& into, const std::vector<Stretch>& other) {
    for (std::size_t port = 0; port < into.size(); ++port) {
      into[port].wire_bytes += other[port].wire_bytes;
      into[port].peak_queue_bytes = std::max(into[port].peak_queue_bytes, other[port].peak_queue_bytes);
    }
  }

  void halve() {
    for (std::size_t row = 1; row < rows.size(); ++row) {
      if (row % 2 == 0) {
        rows[row / 2] = rows[row];
      } else {
        merge(rows[row / 2], rows[row]);
      }
    }
    rows.resize((rows.size() + 1) / 2);
    stretch_length *= 2;
  }
};

}  // namespace cnuas::predict
