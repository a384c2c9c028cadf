// What ib_write_lat, ib_send_bw and their kin print: a title, settings, a heading and a row for each size.
// One file may hold any number of runs.
#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "predict/formats/csv_reader.h"
#include "predict/timing/observations.h"

namespace cnuas::predict::timing {
namespace {

constexpr std::int64_t kUsualMtu = 4096;
constexpr double kMaxMessageBytes = 0x1p32;

bool has(std::string_view line, std::string_view part) { return line.find(part) != std::string_view::npos; }

// Those at the start of the line: none in the warnings that perftest prints among its rows.
std::vector<double> numbers_in(const std::string& line) {
  std::vector<double> numbers;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    const std::optional<double> number = parse_local_number(word, '.');
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

// Whether the row has every column of its heading, and all of the last one's decimals. perftest prints six
// for the message rate and two for the rest. A row that ends in a line break is given the benefit of the
// doubt, unless the figure that we use is at stake.
bool is_whole(const std::string& row, const std::string& heading, bool ends_the_text) {
  std::istringstream words(row);
  std::string last;
  std::ptrdiff_t count = 0;
  for (std::string word; words >> word; ++count) last = word;
  // After the size and the iterations, each column's heading has a unit.
  if (count < 2 + std::ranges::count(heading, '[') + (has(heading, "tps average") ? 1 : 0)) return false;
  const bool ends_in_rate = trimmed(heading).ends_with("MsgRate[Mpps]");
  const std::size_t decimals = has(last, ".") ? last.size() - last.find('.') - 1 : 0;
  return ends_in_rate ? decimals >= 6 : !ends_the_text || decimals >= 2;
}

// In picoseconds. Bandwidth is printed to two decimals and the message rate to six, so the one with more
// digits is used. perftest's "MB" is 2^20 bytes.
double time_between_messages(const std::vector<double>& row, bool in_gigabits) {
  const double bandwidth = row[3];
  const double million_a_second = row[4];
  if (million_a_second * 1e6 >= bandwidth * 100) return 1e6 / million_a_second;
  return row[0] * 1e12 / (bandwidth * (in_gigabits ? 1.25e8 : 0x1p20));
}

}  // namespace

std::vector<Observation> ObservationFile::parse_perftest(std::string_view text) const {
  std::vector<Observation> observations;
  std::string title, heading;
  std::int64_t mtu = kUsualMtu;
  std::string copy(text);
  if (!has(text, "\n")) std::ranges::replace(copy, '\r', '\n');
  std::istringstream lines(std::move(copy));
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("{}:{}", file, ++number);
    if (trimmed(line).ends_with(" Test")) {
      if (has(line, "Bidirectional"))
        throw InputError("{}: adds up both directions; measure again without -b", place);
      title = line;
      heading.clear();
    } else if (trimmed(line).starts_with("Mtu") && has(line, ":")) {
      mtu = std::strtoll(line.c_str() + line.find(':') + 1, nullptr, 10);
      if (mtu < 1 || mtu > 65'536) throw InputError("{}: the MTU must be from 1 to 65536 bytes", place);
    } else if (has(line, "#bytes")) {
      if (has(line, "#sl") ||
          !(has(line, "BW average") || has(line, "t_avg[usec]") || has(line, "t_typical[usec]")))
        throw InputError("{}: is not a heading of ib_*_bw or of ib_*_lat in microseconds", place);
      heading = line;
    } else if (const std::vector<double> row = numbers_in(line); !heading.empty() && !row.empty()) {
      const bool latency = !has(heading, "BW average");
      // A run for a duration gives only the mean; any other gives the median.
      const std::size_t last_needed = latency && !has(heading, "t_typical") ? 2 : 4;
      if (row.size() <= last_needed || !is_whole(line, heading, lines.eof()) || row[0] < 0 ||
          row[0] > kMaxMessageBytes)
        throw InputError("{}: the row is cut short or damaged; remove it, or measure again", place);
      if (!latency && row[3] <= 0 && row[4] <= 0)
        throw InputError("{}: the run measured no traffic; remove the row, or measure again", place);
      observations.push_back(
          {place,
           component != nullptr ? component : &profile.component(latency ? kRdmaLatency : kRdmaStream, place),
           message_demand(std::llround(row[0]), mtu),
           latency ? row[last_needed] * 1e6 : time_between_messages(row, has(heading, "Gb/sec")),
           // perftest halves the round trip of a send or a write, but not of a read or an atomic.
           latency && (has(title, "Read") || has(title, "Atomic"))});
    }
  }
  return observations;
}

}  // namespace cnuas::predict::timing
