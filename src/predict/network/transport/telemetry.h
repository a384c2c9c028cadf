// In-band telemetry: each switch adds a report to a data packet, and the ACK brings them back.
#pragma once

#include <span>
#include <vector>

#include "predict/network/archive.h"
#include "predict/network/units.h"

namespace cnuas::predict {

// Of a port, at the moment when the packet starts to leave it.
struct HopReport {
  Nanos time = 0;
  std::int64_t sent_bytes = 0;  // only differences mean anything
  std::int64_t queue_bytes = 0;
  BitRate rate;

  void archive(Archive& archive) { archive(time, sent_bytes, queue_bytes, rate); }
};

// A Packet has no room for the reports, so they wait in a ring of the flow's, under the packet's number. Only
// the thread that holds a packet touches its place. A place is free again once the answer to its packet or
// to a later one is back, because the flow's packets keep to one path.
class Telemetry {
 public:
  Telemetry() = default;
  Telemetry(std::uint32_t switches, std::uint32_t packets_in_flight)
      : switches_(switches),
        places_(packets_in_flight),
        reports_(std::size_t{switches} * (packets_in_flight + 1)) {}

  // Gives the next packet its number. False if it has no place, as may be after a loss.
  bool open(std::uint32_t& number) {
    number = next_number_++;
    if (switches_ == 0 || number - first_unanswered_ >= places_.size()) return false;
    places_[number % places_.size()] = {number, 0};
    return true;
  }

  void add(std::uint32_t number, const HopReport& report) {
    Place& place = places_[number % places_.size()];
    if (place.reports < switches_) row(number % places_.size())[place.reports++] = report;
  }

  // Calls `compare(earlier, later)` for each switch, with its reports in the last answer and in this one.
  template <typename Compare>
  void close(std::uint32_t number, Compare compare) {
    first_unanswered_ = number + 1;
    const Place& place = places_[number % places_.size()];
    if (place.number != number) return;
    const std::span<HopReport> last = row(places_.size());
    const std::span<const HopReport> reports = row(number % places_.size());
    for (std::uint32_t hop = 0; hop < place.reports; ++hop) {
      if (!last[hop].rate.is_zero()) compare(last[hop], reports[hop]);
      last[hop] = reports[hop];
    }
  }

  void archive(Archive& archive) { archive(switches_, next_number_, first_unanswered_, places_, reports_); }

 private:
  struct Place {
    std::uint32_t number = 0;
    std::uint32_t reports = 0;

    void archive(Archive& archive) { archive(number, reports); }
  };

  std::span<HopReport> row(std::size_t index) {
    return std::span(reports_).subspan(index * switches_, switches_);
  }

  std::uint32_t switches_ = 0;
  std::uint32_t next_number_ = 0;
  std::uint32_t first_unanswered_ = 0;
  std::vector<Place> places_;
  std::vector<HopReport> reports_;  // a row for each place, and one for the last answer
};

}  // namespace cnuas::predict
