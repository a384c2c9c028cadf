// Strict reading of TOML that users write. Every fault is an InputError that names the file, line and key.
//
//   const TomlValue lab = read_toml_file(path);
//   lab.allow_keys({"name", "rack"});
//   for (const TomlValue& rack : lab.list_or_empty("rack")) {
//     rack.allow_keys({"name", "blades"});
//     add_rack(rack.at("name").text(), rack.integer_or("blades", 8, 1, 64));
//   }
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas {

class TomlValue {
 public:
  enum class Kind { kTable, kList, kText, kInteger, kFraction, kBoolean, kDateOrTime };

  Kind kind() const { return kind_; }
  const std::string& key() const { return key_; }    // "blades"; empty for an item of a list
  const std::string& path() const { return path_; }  // "rack[1].blades"
  std::uint32_t line() const { return line_; }
  std::string place() const;  // "lab.toml:12"
  // Throws InputError("lab.toml:12: rack[1].blades: <problem>"), for checks of the caller's own.
  [[noreturn]] void refuse(std::string_view problem) const;

  // Each of these refuses a value of another kind, or one out of range.
  const std::string& text() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;  // also takes a whole number such as 4e11
  double number(double min, double max) const;                     // also takes an integer
  std::size_t choice(const std::vector<std::string_view>& words) const;  // the index of the text in `words`
  const std::vector<TomlValue>& list() const;                            // an array, or an array of tables
  const std::vector<TomlValue>& members() const;                         // of a table, in the file's order

  // The rest refuse a value that is not a table.
  void allow_keys(const std::vector<std::string_view>& known) const;  // refuses any other, with a suggestion
  const TomlValue* find(std::string_view key) const;                  // null if absent
  const TomlValue& at(std::string_view key) const;                    // refuses an absent key
  const TomlValue& table_or_empty(std::string_view key) const;
  const std::vector<TomlValue>& list_or_empty(std::string_view key) const;
  std::string text_or(std::string_view key, std::string_view fallback) const;
  bool boolean_or(std::string_view key, bool fallback) const;
  std::int64_t integer_or(std::string_view key, std::int64_t fallback, std::int64_t min,
                          std::int64_t max) const;
  double number_or(std::string_view key, double fallback, double min, double max) const;
  std::size_t choice_or(std::string_view key, std::size_t fallback,
                        const std::vector<std::string_view>& words) const;

 private:
  friend class TomlConverter;
  void expect(Kind wanted) const;

  Kind kind_ = Kind::kTable;
  std::string file_;
  std::uint32_t line_ = 1;
  std::string key_;
  std::string path_;
  std::string text_;
  std::int64_t integer_ = 0;
  double fraction_ = 0;
  std::vector<TomlValue> children_;
};

inline constexpr std::size_t kMaxTomlBytes = 4 << 20;
inline constexpr int kMaxTomlDepth = 32;

// `file` is only for messages.
TomlValue parse_toml(std::string_view text, const std::string& file);
TomlValue read_toml_file(const std::string& path);

}  // namespace cnuas
