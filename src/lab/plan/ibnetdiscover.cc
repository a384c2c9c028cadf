// The input has a record for each node: a heading, then a line for each port that has a cable.
//
//   Switch  36 "S-0002c90200000001"      # "leaf one" enhanced port 0 lid 1 lmc 0
//   [1]     "H-0002c90300000010"[1](2c90300000011)   # "node1 mlx5_0" lid 5 4xEDR
//
//   Ca      1 "H-0002c90300000010"       # "node1 mlx5_0"
//   [1](2c90300000011)  "S-0002c90200000001"[1]      # lid 5 lmc 0 "leaf one" lid 1 4xEDR
//
// With -p it has only a line for each port: kind, LID, port, GUID, width and speed, then the far end's.
//
//   SW  1  1 0x0002c90200000001 4x EDR - CA  5  1 0x0002c90300000011 ( 'leaf one' - 'node1 mlx5_0' )
#include "lab/plan/ibnetdiscover.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>
#include <tuple>

#include "base/error.h"
#include "base/spelling.h"
#include "lab/plan/lab_file.h"
#include "lab/plan/plan_builder.h"

namespace cnuas::lab {
namespace {

enum class NodeKind { kSwitch, kAdapter, kRouter };

struct Peer {
  std::string id;
  std::size_t port = 0;  // from 1, as InfiniBand counts
  std::size_t line = 0;
};

struct Node {
  NodeKind kind = NodeKind::kSwitch;
  std::string id;
  std::string description;
  std::size_t port_count = 0;
  std::size_t line = 0;
  std::map<std::size_t, Peer> peers;  // by port
  std::string name;                   // in the lab; a host's adapters share theirs
};

using Fabric = std::map<std::string, Node>;  // by id

// Takes pieces off the front of one line.
class LineReader {
 public:
  LineReader(std::string_view text, const std::string& file, std::size_t number)
      : rest_(text), file_(file), number_(number) {}

  std::size_t number() const { return number_; }

  bool take(std::string_view expected) {
    skip_blanks();
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  bool at_digit() {
    skip_blanks();
    return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9';
  }

  std::size_t take_port_number() {
    skip_blanks();
    std::size_t value = 0;
    const auto parsed = std::from_chars(rest_.begin(), rest_.end(), value);
    if (parsed.ec != std::errc{} || value < 1 || value > rdma::kMaxSwitchPorts)
      refuse("a port number from 1 to 254");
    rest_.remove_prefix(parsed.ptr - rest_.begin());
    return value;
  }

  // It skips what comes first: a port's GUID, or its number on a chassis.
  std::string take_id() {
    const std::size_t open = rest_.find_first_of("\"#");
    const std::size_t close = open == std::string_view::npos ? open : rest_.find('"', open + 1);
    if (close == std::string_view::npos || rest_[open] != '"') refuse("a node's id in double quotes");
    std::string id(rest_.substr(open + 1, close - open - 1));
    rest_.remove_prefix(close + 1);
    return id;
  }

  std::string quoted_in_comment() const {
    const std::size_t open = rest_.find('"');
    return open == std::string_view::npos ? ""
                                          : std::string(rest_.substr(open + 1, rest_.rfind('"') - open - 1));
  }

  std::string take_word() {
    skip_blanks();
    std::string word(rest_.substr(0, rest_.find_first_of(" \t")));
    rest_.remove_prefix(word.size());
    return word;
  }

  // Gives what comes before `mark`, and moves past both. If it is not there, nothing is taken.
  std::optional<std::string> take_through(std::string_view mark) {
    const std::size_t at = rest_.find(mark);
    if (at == std::string_view::npos) return std::nullopt;
    std::string before(rest_.substr(0, at));
    rest_.remove_prefix(at + mark.size());
    return before;
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError("{}:{}: expected {} at {}; save ibnetdiscover's output again, unchanged", file_, number_,
                     wanted, quote_word(rest_));
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  std::string_view rest_;
  const std::string& file_;
  std::size_t number_;
};

std::optional<NodeKind> take_heading(LineReader& line) {
  if (line.take("Switch")) return NodeKind::kSwitch;
  if (line.take("Ca") || line.take("Hca")) return NodeKind::kAdapter;
  if (line.take("Rt")) return NodeKind::kRouter;
  return std::nullopt;
}

// One end of a line of -p's. That names each port of an adapter by a GUID of its own, so each is a node.
std::optional<Peer> take_listed_port(LineReader& line, Fabric& fabric) {
  static const std::map<std::string, NodeKind> kKinds{
      {"SW", NodeKind::kSwitch}, {"CA", NodeKind::kAdapter}, {"RT", NodeKind::kRouter}};
  const auto kind = kKinds.find(line.take_word());
  if (kind == kKinds.end() || !line.at_digit()) return std::nullopt;
  line.take_word();  // the LID
  const std::size_t port = line.take_port_number();
  if (!line.take("0x")) line.refuse("a GUID");
  const std::string id = line.take_word();
  Node& node = fabric.try_emplace(id, Node{.kind = kind->second, .id = id}).first->second;
  node.port_count = std::max(node.port_count, port);
  return Peer{id, port, line.number()};
}

void read_listed_cable(LineReader& line, Fabric& fabric, const Peer& near) {
  line.take_word();  // the width
  line.take_word();  // the speed
  if (!line.take("-")) return;
  const std::optional<Peer> far = take_listed_port(line, fabric);
  if (!far || !line.take("( '")) line.refuse("the far end of the cable");
  const std::optional<std::string> near_description = line.take_through("' - '");
  const std::optional<std::string> far_description = line.take_through("' )");
  if (!near_description || !far_description) line.refuse("two descriptions in single quotes");
  fabric[near.id].description = *near_description;
  fabric[far->id].description = *far_description;
  if (!fabric[near.id].peers.emplace(near.port, *far).second) line.refuse("each of a node's ports once only");
}

// Other lines are passed over: GUIDs, chassis headings, and the warnings and prompts that get saved too.
Fabric read_records(std::string_view text, const std::string& file) {
  Fabric fabric;
  Node* node = nullptr;
  for (std::size_t start = 0, end = 0, number = 1; start < text.size(); start = end + 1, ++number) {
    end = std::min(text.find_first_of("\r\n", start), text.size());
    LineReader line(text.substr(start, end - start), file, number);
    if (text.substr(end).starts_with("\r\n")) ++end;

    LineReader listing = line;
    if (const std::optional<Peer> listed = take_listed_port(listing, fabric)) {
      read_listed_cable(listing, fabric, *listed);
    } else if (const std::optional<NodeKind> kind = take_heading(line); kind && line.at_digit()) {
      Node found{.kind = *kind, .port_count = line.take_port_number(), .line = number};
      found.id = line.take_id();
      found.description = line.quoted_in_comment();
      // With half a description, or none where others have one, the node would get another name.
      const bool lacks_one = found.description.empty() && node != nullptr && node->description != node->id;
      if (end == text.size() && (lacks_one || std::ranges::count(text.substr(start), '"') % 2 != 0))
        throw InputError(
            "{}:{}: the file is cut short inside a node's record; give all of ibnetdiscover's output", file,
            number);
      if (found.description.empty()) found.description = found.id;  // as in ibsim's files
      const auto [place, added] = fabric.emplace(found.id, found);
      if (!added) {
        throw InputError("{}:{}: node {} is also on line {}; give the output of one run only", file, number,
                         quote_word(found.id), place->second.line);
      }
      node = &place->second;
    } else if (!kind && line.take("[") && line.at_digit()) {
      if (node == nullptr) line.refuse("a Switch or Ca line before the port");
      const std::size_t port = line.take_port_number();
      Peer peer{.id = line.take_id(), .line = number};
      if (!line.take("[") || !line.at_digit()) line.refuse("the far port in square brackets");
      peer.port = line.take_port_number();
      if (!node->peers.emplace(port, peer).second) line.refuse("each of a node's ports once only");
    }
  }
  return fabric;
}

// A cable is listed at both ends, but one is enough.
void match_cable_ends(Fabric& fabric, const std::string& file) {
  for (auto& [id, node] : fabric) {
    for (const auto& [port, peer] : node.peers) {
      const auto far = fabric.find(peer.id);
      if (far == fabric.end()) {
        throw InputError(
            "{}:{}: node {} has no record of its own, so the file is incomplete; give all of "
            "ibnetdiscover's output",
            file, peer.line, quote_word(peer.id));
      }
      if (port > node.port_count || peer.port > far->second.port_count) {
        throw InputError(
            "{}:{}: the cable joins ports {} and {} of nodes with {} and {} ports; correct the line", file,
            peer.line, port, peer.port, node.port_count, far->second.port_count);
      }
      const Peer& back = far->second.peers.emplace(peer.port, Peer{id, port, peer.line}).first->second;
      if (back.id != id || back.port != port || &back == &peer) {
        throw InputError("{}:{}: line {} has another cable on port {} of {}; run ibnetdiscover again", file,
                         peer.line, back.line, peer.port, quote_word(peer.id));
      }
    }
  }
}

// Lower case, with one hyphen for each run of anything but letters and digits.
std::string tidy(std::string_view words) {
  std::string name;
  for (const unsigned char letter : words) {
    if (std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name;
}

// Linux describes an adapter as "HOST DEVICE". Firmware's own description names only the model.
std::string host_in(const std::string& description) {
  std::string host, device, more;
  std::istringstream(description) >> host >> device >> more;
  if (!more.empty() && !device.starts_with("HCA-") && !device.starts_with("mlx")) return "";
  return tidy(host.substr(0, host.find('.')));
}

// Managed switches call themselves "MF0;NAME:MODEL/U1", or "MF0;NAME:MODEL/L07/U1" in a chassis.
std::string switch_in(std::string description) {
  const std::size_t semicolon = description.find(';');
  const std::size_t colon = description.find(':', semicolon);
  if (colon == std::string::npos) return tidy(description);
  if (description.ends_with("/U1")) description.resize(description.size() - 3);
  const std::size_t slash = std::min(description.find('/', colon), description.size());
  return tidy(description.substr(semicolon + 1, colon - semicolon) + description.substr(slash));
}

// A description that several nodes have is the factory's, and tells nothing about which host is meant.
void name_nodes(Fabric& fabric) {
  std::map<std::string, std::size_t> uses;
  const auto identity = [](const Node& node) {
    if (node.kind == NodeKind::kSwitch) return "switch " + switch_in(node.description);
    return fmt::format("port {} of {}", node.peers.empty() ? 0 : node.peers.begin()->first, node.description);
  };
  for (const auto& [id, node] : fabric) ++uses[identity(node)];
  std::size_t renamed = 1;
  for (auto& [id, node] : fabric) {
    const bool is_switch = node.kind == NodeKind::kSwitch;
    node.name = is_switch ? switch_in(node.description) : host_in(node.description);
    if (uses[identity(node)] > 1 || !is_valid_name(node.name) || node.name == "localhost") {
      // No description gives a name with an underscore.
      node.name = fmt::format("{}_{}", is_switch ? "switch" : "host", tidy(id)).substr(0, kMaxNameLength);
      // Ids that differ may be tidied or cut to the same name, but none is tidied to one with two
      // underscores.
      if (++uses[node.name] > 1)
        node.name = fmt::format("{}__{}", node.name.substr(0, kMaxNameLength - 10), ++renamed);
    }
  }
}

// node9 comes before node10.
bool in_natural_order(const Node* one, const Node* other) {
  const auto key = [](const Node* node) {
    const std::string_view stem(node->name.data(),
                                std::min(node->name.find_first_of("0123456789"), node->name.size()));
    return std::tuple(stem, node->name.size(), std::string_view(node->name), node->description.size(),
                      std::string_view(node->description), std::string_view(node->id));
  };
  return key(one) < key(other);
}

class LabWriter {
 public:
  LabWriter(const Fabric& fabric, const std::string& file) : fabric_(fabric), file_(file) {
    for (const auto& [id, node] : fabric) nodes_.push_back(&node);
    std::sort(nodes_.begin(), nodes_.end(), in_natural_order);
  }

  ImportedLab write() && {
    text_ = fmt::format(
        "# Imported from ibnetdiscover. Ports count from 0 here, so its port 1 is port 0.\n"
        "version = {}\nlink_layer = \"ib\"\n",
        kLabFileVersion);
    for (const Node* node : nodes_) {
      if (node->kind == NodeKind::kSwitch) write_switch(*node);
    }
    for (const Node* node : nodes_) {
      if (node->kind != NodeKind::kSwitch) gather_adapters(*node);
    }
    write_blade();
    if (!has_blade_)
      throw InputError("{}: has no host that is cabled to a switch; give all of ibnetdiscover's output",
                       file_);
    ImportedLab imported{.lab_file = text_ + links_};
    for (const auto& [what, count] : left_out_)
      imported.left_out.push_back(fmt::format("{} ({})", what, count));
    return imported;
  }

 private:
  std::string end_at(const Peer& peer) const {
    return fmt::format("\"{}:{}\"", fabric_.at(peer.id).name, peer.port - 1);
  }
  bool is_switch(const Peer& peer) const { return fabric_.at(peer.id).kind == NodeKind::kSwitch; }

  void write_switch(const Node& node) {
    text_ += fmt::format("\n[[switch]]\nname = \"{}\"\nports = {}\n", node.name, node.port_count);
    for (const auto& [port, peer] : node.peers) {
      if (is_switch(peer) && std::tie(node.id, port) < std::tie(peer.id, peer.port)) {
        links_ += fmt::format("\n[[link]]\nfrom = {}\nto = {}\n", end_at({node.id, port}), end_at(peer));
      }
    }
  }

  void gather_adapters(const Node& node) {
    if (node.kind == NodeKind::kRouter) {
      ++left_out_["routers"];
    } else if (node.description.find("Aggregation Node") != std::string::npos) {
      ++left_out_["aggregation nodes inside switches"];
    } else {
      if (node.name != blade_) write_blade();
      blade_ = node.name;
      if (node.peers.empty()) ++left_out_["adapters without a cable"];
      for (const auto& [port, peer] : node.peers) {
        if (is_switch(peer)) adapters_.push_back(end_at(peer));
        if (!is_switch(peer)) ++left_out_["adapter ports that are not cabled to a switch"];
      }
    }
  }

  void write_blade() {
    if (adapters_.empty()) return;
    if (adapters_.size() > kMaxAdaptersPerBlade) {
      throw InputError("{}: host {} has {} cabled ports, past the limit of {} for a blade; remove some",
                       file_, blade_, adapters_.size(), kMaxAdaptersPerBlade);
    }
    has_blade_ = true;
    text_ += fmt::format("\n[[blade]]\nname = \"{}\"\nadapters = [{}]\n", blade_, fmt::join(adapters_, ", "));
    adapters_.clear();
  }

  const Fabric& fabric_;
  const std::string& file_;
  std::vector<const Node*> nodes_;
  std::string text_;
  std::string links_;
  std::string blade_;
  bool has_blade_ = false;
  std::vector<std::string> adapters_;
  std::map<std::string, std::size_t> left_out_;
};

}  // namespace

ImportedLab import_ibnetdiscover(std::string_view text, const std::string& file) {
  Fabric fabric = read_records(text, file);
  if (std::none_of(fabric.begin(), fabric.end(),
                   [](const auto& entry) { return entry.second.kind == NodeKind::kSwitch; })) {
    throw InputError(
        "{}: names no switch; give the output of `ibnetdiscover` or `ibnetdiscover -p` for a fabric that has "
        "one",
        file);
  }
  match_cable_ends(fabric, file);
  name_nodes(fabric);
  ImportedLab imported = LabWriter(fabric, file).write();
  parse_plan(imported.lab_file, {.file = "the lab made from " + file});  // which checks the limits
  return imported;
}

}  // namespace cnuas::lab
