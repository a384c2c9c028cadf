// Digests and secrets. All of Cnuas's cryptography is GnuTLS's, which libmicrohttpd needs anyway.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cnuas {

// In lower-case hexadecimal, as sha256sum prints it.
std::string sha256(std::string_view bytes);

// Fit for a key.
void fill_with_random_bytes(std::span<std::uint8_t> bytes);

// Takes as long wherever the first difference is.
bool same_secret(std::string_view left, std::string_view right);

}  // namespace cnuas
