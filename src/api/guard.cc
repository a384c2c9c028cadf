#include "api/guard.h"

#include <fmt/format.h>
#include <strings.h>
#include <sys/random.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/error.h"
#include "base/spelling.h"
#include "os/fd.h"

namespace cnuas::api {
namespace {

constexpr std::size_t kMinTokenLetters = 16;

// A page whose own name has been pointed at 127.0.0.1 still sends that name. Any port will do, since a tunnel
// may change it.
void check_host(const std::string& host) {
  const std::size_t colon = host.rfind(':');
  const bool has_port =
      colon != std::string::npos && host.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  const std::string name = has_port ? host.substr(0, colon) : host;
  if (name != "127.0.0.1" && name != "[::1]" && strcasecmp(name.c_str(), "localhost") != 0)
    throw HttpError(kForbidden, "the Host header is {}; use 127.0.0.1 or localhost", quote_word(host));
}

// Browsers send no Origin for an image or a script, but do say whether the site is another. Following a link
// to the page is allowed from anywhere.
void check_origin(const Request& request) {
  const std::string origin = request.header("origin");
  if (request.headers.contains("origin") && origin != "http://" + request.header("host"))
    throw HttpError(kForbidden, "requests from the origin {} are refused", quote_word(origin));
  const std::string site = request.header("sec-fetch-site");
  const bool follows_link = request.path == "/" && request.header("sec-fetch-dest") == "document";
  if ((site == "cross-site" || site == "same-site") && !follows_link)
    throw HttpError(kForbidden, "requests from another origin are refused");
}

std::string token_in(const Request& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string authorization = request.header("authorization");
  if (strncasecmp(authorization.c_str(), kScheme.data(), kScheme.size()) == 0)
    return authorization.substr(kScheme.size());
  const auto found = request.query.find(kTokenParameter);
  return found == request.query.end() ? "" : found->second;
}

}  // namespace

std::string choose_token() {
  if (const char* given = std::getenv(kTokenVariable)) {
    const std::string_view token = given;
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    };
    if (token.size() < kMinTokenLetters || !std::ranges::all_of(token, is_plain)) {
      throw InputError("{} must be {} or more letters, digits, '-' and '_'; `openssl rand -hex 16` makes one",
                       kTokenVariable, kMinTokenLetters);
    }
    return given;
  }
  std::array<std::uint8_t, 16> random{};
  os::checked(getrandom(random.data(), random.size(), 0), "make a token");
  return fmt::format("{:02x}", fmt::join(random, ""));
}

void check_caller(const Request& request, const std::string& token) {
  check_host(request.header("host"));
  check_origin(request);
  const std::string given = token_in(request);
  if (!same_secret(given, token)) {
    throw HttpError(kUnauthorized,
                    "the token is {}; open the address that `cnuas serve` printed, or send the header "
                    "'Authorization: Bearer TOKEN'",
                    given.empty() ? "missing" : "wrong");
  }
}

}  // namespace cnuas::api
