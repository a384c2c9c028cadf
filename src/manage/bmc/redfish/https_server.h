// HTTPS on the event loop, from libmicrohttpd.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "os/event_loop.h"

struct MHD_Daemon;

namespace cnuas::manage::redfish {

inline constexpr std::size_t kMaxBodyBytes = 64 << 10;

struct HttpRequest {
  std::string method, path;
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // names in lower case
  std::optional<std::pair<std::string, std::string>> basic_credentials;
  std::string body;
  bool too_large = false;  // and then there is no body
};

struct HttpResponse {
  unsigned status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
};

struct Certificate {
  std::string certificate, key;  // PEM
};

// The one in the working directory, or else a new one for localhost, signed by itself, which is kept there.
Certificate load_or_make_certificate(const std::string& name);

class HttpsServer {
 public:
  // The handler must not throw.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  HttpsServer(os::EventLoop& loop, const std::string& address, std::uint16_t port, Certificate certificate,
              Handler handler);
  ~HttpsServer();

 private:
  void run();

  Certificate certificate_;
  Handler handler_;
  MHD_Daemon* daemon_;
  std::optional<os::Watch> watch_;
  Timer timeout_;
};

}  // namespace cnuas::manage::redfish
