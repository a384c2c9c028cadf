#include "base/text_file.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string_view>

#include "base/error.h"

namespace cnuas {

std::string read_file(const std::string& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  // In pieces, because a pipe has no size to ask for and may never end.
  std::array<char, 1 << 16> piece{};
  while (file.read(piece.data(), piece.size()).gcount() > 0) {
    text.append(piece.data(), static_cast<std::size_t>(file.gcount()));
    if (text.size() > max_bytes)
      throw InputError("{}: is longer than the limit of {} bytes", path, max_bytes);
  }
  if (!file.eof()) throw InputError("{}: cannot be read: {}", path, std::strerror(errno));
  return text;
}

std::string as_text(std::string text, const std::string& path) {
  if (text.find('\0') != std::string::npos) {
    throw InputError("{}: holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text", path);
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  return as_text(read_file(path, max_bytes), path);
}

}  // namespace cnuas
