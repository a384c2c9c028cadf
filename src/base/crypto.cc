#include "base/crypto.h"

#include <fmt/format.h>
#include <gnutls/crypto.h>

#include <array>

#include "base/error.h"

namespace cnuas {

std::string sha256(std::string_view bytes) {
  std::array<std::uint8_t, 32> digest{};
  if (const int error = gnutls_hash_fast(GNUTLS_DIG_SHA256, bytes.data(), bytes.size(), digest.data()))
    throw Failure("cannot compute a SHA-256: {}", gnutls_strerror(error));
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

void fill_with_random_bytes(std::span<std::uint8_t> bytes) {
  if (const int error = gnutls_rnd(GNUTLS_RND_KEY, bytes.data(), bytes.size()))
    throw Failure("there are no random numbers for a key: {}", gnutls_strerror(error));
}

bool same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && gnutls_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace cnuas
