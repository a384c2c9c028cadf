#include "predict/timing/profile.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_version.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "base/text_table.h"
#include "predict/formats/escape.h"
#include "predict/formats/names.h"

namespace cnuas::predict::timing {
namespace {

constexpr std::size_t kMaxComponents = 1000;
constexpr std::size_t kMaxParts = 64;
constexpr std::int64_t kMaxLanes = 65'536;
constexpr double kMinRate = 1e-3;
constexpr double kMaxRate = 1e21;

const Dimension kCountRate{
    R"(a rate such as "300 M/s")",
    {{"P/s", 1e15}, {"T/s", 1e12}, {"G/s", 1e9}, {"M/s", 1e6}, {"k/s", 1e3}, {"/s", 1}}};
const Dimension kFrequency{R"(a frequency such as "3 GHz")",
                           {{"GHz", 1e9}, {"MHz", 1e6}, {"kHz", 1e3}, {"Hz", 1}},
                           kCountRate.units};

// A value stands alone, and is then assumed, or in a table with its basis. Gives the value itself.
const TomlValue* labelled(const TomlValue& table, std::string_view key, Component& component) {
  static const std::vector<std::string_view> kBases = {"protocol", "assumed", "fitted"};
  const TomlValue* value = table.find(key);
  if (value == nullptr) return nullptr;
  LabelledValue label{std::string(key), "", "assumed"};
  if (value->kind() == TomlValue::Kind::kTable) {
    value->allow_keys({"value", "basis", "note"});
    label.basis = kBases[value->at("basis").choice(kBases)];
    label.note = value->text_or("note", "");
    value = &value->at("value");
  }
  label.text = value->kind() == TomlValue::Kind::kText
                   ? value->text()
                   : fmt::format("{}", value->number(-HUGE_VAL, HUGE_VAL));
  component.values.push_back(std::move(label));
  return value;
}

Component read_component(const TomlValue& table) {
  std::vector<std::string_view> keys = {"description", "resources", "lanes",
                                        "fixed",       "through",   "limited_by"};
  keys.insert(keys.end(), kResourceNames.begin(), kResourceNames.end());
  table.allow_keys(keys);
  Component component{table.key(), table.text_or("description", "")};
  Costs own{.serial = table.choice_or("resources", 0, {"overlapping", "serial"}) == 1};
  if (const TomlValue* lanes = labelled(table, "lanes", component))
    component.lanes = static_cast<std::uint32_t>(lanes->integer(1, kMaxLanes));
  if (const TomlValue* fixed = labelled(table, "fixed", component)) own.fixed = read_time(*fixed);
  for (std::size_t resource = 0; resource < kResources; ++resource) {
    const Dimension& dimension = resource == kBytes    ? rate_units()
                                 : resource == kCycles ? kFrequency
                                                       : kCountRate;
    if (const TomlValue* rate = labelled(table, kResourceNames[resource], component))
      own.rates[resource] = dimension.read(*rate, kMinRate, kMaxRate);
  }
  component.parts = {own};
  return component;
}

void add_parts(const Profile& profile, const TomlValue& tables, const std::string& key, Component& whole) {
  std::string names;
  for (const TomlValue& name : tables.at(whole.name).list_or_empty(key)) {
    const Component& part = profile.component(name.text(), name.place());
    const TomlValue& table = tables.at(part.name);
    if (table.find("through") != nullptr || table.find("limited_by") != nullptr)
      name.refuse(fmt::format("{} is itself made of components; list those instead", quote_word(part.name)));
    if (whole.parts.size() > kMaxParts) name.refuse(fmt::format("is past the limit of {} parts", kMaxParts));
    whole.parts.push_back(part.parts.front());
    if (key == "limited_by") whole.parts.back().fixed = {};
    names += (names.empty() ? "" : ", ") + part.name;
  }
  if (!names.empty()) whole.values.push_back({key, names, "assumed"});
}

void read_calibration(const TomlValue& table, Component& component) {
  table.allow_keys({"target", "scale", "offset", "method", "observations", "digest"});
  const Calibration calibration{read_name(table.at("target")),
                                table.at("scale").number(kLeastScale, 1 / kLeastScale),
                                read_time(table.at("offset"), true),
                                table.choice_or("method", 0, {"ordinary", "relative"}) == 1,
                                table.integer_or("observations", 0, 0, INT64_MAX),
                                table.text_or("digest", "")};
  component.values.push_back(
      {"scale", fmt::format("{:.6g}", calibration.scale), "fitted", calibration.target});
  component.values.push_back({"offset", format_time(calibration.offset), "fitted", calibration.target});
  component.calibration = calibration;
}

// JSON's strings are TOML's too, but for DEL.
std::string toml_string(std::string_view text) {
  std::string quoted;
  for (const char letter : json_string(text)) quoted += letter == '\x7F' ? "\\u007F" : std::string(1, letter);
  return quoted;
}

}  // namespace

double Costs::variable_time(const Demand& demand) const {
  double time = 0;
  for (std::size_t resource = 0; resource < kResources; ++resource) {
    if (rates[resource] == 0) continue;
    const double own =
        static_cast<double>(demand[resource]) * (resource == kBytes ? 8e12 : 1e12) / rates[resource];
    time = serial ? time + own : std::max(time, own);
  }
  return time;
}

double Calibration::apply(double analytic) const {
  return std::max(0.0, scale * analytic + static_cast<double>(offset.count()));
}

bool Component::has_rate(std::size_t resource) const {
  return std::any_of(parts.begin(), parts.end(), [&](const Costs& part) { return part.rates[resource] > 0; });
}

std::string Component::missing_rate(const Demand& demand) const {
  for (std::size_t resource = 0; resource < kResources; ++resource) {
    if (demand[resource] > 0 && !has_rate(resource)) {
      return fmt::format("the component {} has no rate for {}; give it one in the profile, or leave them out",
                         quote_word(name), kResourceNames[resource]);
    }
  }
  return "";
}

double Component::analytic_time(const Demand& demand) const {
  double fixed = 0;
  double variable = 0;
  for (const Costs& part : parts) {
    fixed += static_cast<double>(part.fixed.count());
    variable = std::max(variable, part.variable_time(demand));
  }
  return fixed + variable;
}

double Component::predicted_time(const Demand& demand) const {
  return calibration ? calibration->apply(analytic_time(demand)) : analytic_time(demand);
}

const Component& Profile::component(std::string_view wanted, std::string_view place) const {
  for (const Component& each : components) {
    if (each.name == wanted) return each;
  }
  std::vector<std::string_view> names;
  names.reserve(components.size());
  for (const Component& each : components) names.emplace_back(each.name);
  throw InputError("{}: {} has no component {}; {}", place, file, quote_word(wanted),
                   printable(suggest_spelling(wanted, names)));
}

Profile parse_profile(std::string text, const std::string& file) {
  const TomlValue root = parse_toml(text, file);
  check_version(root);
  root.allow_keys({"version", "name", "component", "calibration"});
  Profile profile{read_name(root.at("name")), file, std::move(text)};
  const TomlValue& tables = root.at("component");
  if (tables.members().empty() || tables.members().size() > kMaxComponents)
    tables.refuse(fmt::format("must hold from 1 to {} components", kMaxComponents));
  for (const TomlValue& table : tables.members()) profile.components.push_back(read_component(table));
  const TomlValue& calibrations = root.table_or_empty("calibration");
  for (const TomlValue& table : calibrations.members()) profile.component(table.key(), table.place());
  for (Component& component : profile.components) {
    for (const char* key : {"through", "limited_by"}) add_parts(profile, tables, key, component);
    if (const TomlValue* table = calibrations.find(component.name)) read_calibration(*table, component);
  }
  return profile;
}

Profile load_profile(const std::optional<std::string>& path) {
  if (path) return parse_profile(read_text_file(*path, kMaxTomlBytes), *path);
  return parse_profile(
#include "reference_profile.inc"
      , "the reference profile");
}

std::string with_calibrations(const Profile& profile,
                              const std::map<std::string, Calibration>& calibrations) {
  std::vector<std::string> lines;
  for (std::size_t begin = 0; begin < profile.text.size(); begin += lines.back().size()) {
    const std::size_t end = std::min(profile.text.find('\n', begin), profile.text.size());
    lines.push_back(profile.text.substr(begin, end + 1 - begin));
  }
  const TomlValue root = parse_toml(profile.text, profile.file);
  if (const TomlValue* all = root.find("calibration");
      all != nullptr && !trimmed(lines.at(all->line() - 1)).starts_with('[')) {
    all->refuse("cannot be added to in this form; write each one as a table, [calibration.NAME]");
  }
  std::string added;
  for (const auto& [name, calibration] : calibrations) {
    const bool bare = !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    });
    added += fmt::format(
        "\n[calibration.{}]\ntarget = {}\nscale = {:.12e}\noffset = \"{} ps\"\nmethod = \"{}\"\n"
        "observations = {}\ndigest = \"{}\"\n",
        bare ? name : toml_string(name), toml_string(calibration.target), calibration.scale,
        calibration.offset.count(), calibration.relative ? "relative" : "ordinary", calibration.observations,
        calibration.digest);
    const TomlValue* old = root.table_or_empty("calibration").find(name);
    if (old == nullptr) continue;
    lines.at(old->line() - 1).clear();
    for (const TomlValue& member : old->members()) lines.at(member.line() - 1).clear();
    if (std::string& above = lines.at(old->line() - 2); trimmed(above).empty()) above.clear();
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  text += (text.ends_with('\n') ? "" : "\n") + added;
  // A profile that could not be read again is never written.
  return parse_profile(text, profile.file + " with its new calibration").text;
}

std::string profile_table(const Profile& profile) {
  std::vector<TableRow> rows = {{"COMPONENT", "KEY", "VALUE", "BASIS", "NOTE"}};
  for (const Component& component : profile.components) {
    rows.push_back({printable(component.name), "resources",
                    component.parts.front().serial ? "serial" : "overlapping", "",
                    printable(component.description)});
    for (const LabelledValue& value : component.values)
      rows.push_back({"", value.key, printable(value.text), value.basis, printable(value.note)});
  }
  return fmt::format("Profile {}\n\n{}", printable(profile.name), format_table(rows));
}

std::string profile_json(const Profile& profile) {
  std::string text = fmt::format(R"({{"name": {}, "components": [)", json_string(profile.name));
  for (const Component& component : profile.components) {
    text += fmt::format(R"({}{{"name": {}, "description": {}, "resources": "{}", "values": {{)",
                        &component == profile.components.data() ? "" : ", ", json_string(component.name),
                        json_string(component.description),
                        component.parts.front().serial ? "serial" : "overlapping");
    for (const LabelledValue& value : component.values) {
      text += fmt::format(R"({}"{}": {{"value": {}, "basis": "{}", "note": {}}})",
                          &value == component.values.data() ? "" : ", ", value.key, json_string(value.text),
                          value.basis, json_string(value.note));
    }
    text += "}}";
  }
  return text + "]}\n";
}

}  // namespace cnuas::predict::timing
