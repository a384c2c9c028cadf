#pragma once

#include <cstddef>
#include <string>

namespace cnuas {

// Reads a file that a user wrote, without its UTF-8 byte-order mark.
// Throws InputError if it cannot be read, is not UTF-8 or ASCII text, or is longer than `max_bytes`.
std::string read_text_file(const std::string& path, std::size_t max_bytes);

// Its two halves, for those who need the bytes as they are.
std::string read_file(const std::string& path, std::size_t max_bytes);
std::string as_text(std::string text, const std::string& path);

}  // namespace cnuas
