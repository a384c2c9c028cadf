#include "manage/bmc/redfish/https_server.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netinet/tcp.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>

#include "base/error.h"

namespace cnuas::manage::redfish {
namespace {

constexpr unsigned kMostConnections = 200;
constexpr unsigned kIdleSeconds = 60;
// A body that is too large is read and dropped, so that its sender gets the answer; but not without end.
constexpr std::size_t kMostBytesDropped = 16 << 20;
constexpr char kCertificateFile[] = "certificate.pem";
constexpr char kKeyFile[] = "key.pem";

void check_tls(int result) {
  if (result < 0) throw Failure("cannot make a certificate: {}", gnutls_strerror(result));
}

std::string take_text(const gnutls_datum_t& datum) {
  std::string text(reinterpret_cast<const char*>(datum.data), datum.size);
  gnutls_free(datum.data);
  return text;
}

Certificate make_certificate(const std::string& name) {
  constexpr std::time_t kDay = 86'400;
  gnutls_x509_privkey_t key = nullptr;
  gnutls_x509_crt_t made = nullptr;
  check_tls(gnutls_x509_privkey_init(&key));
  check_tls(gnutls_x509_crt_init(&made));
  const std::shared_ptr<void> held_key(key, gnutls_x509_privkey_deinit), held(made, gnutls_x509_crt_deinit);
  check_tls(gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                         GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));

  std::array<std::uint8_t, 16> serial{};
  check_tls(gnutls_rnd(GNUTLS_RND_NONCE, serial.data(), serial.size()));
  serial[0] = 1;  // it must be positive
  const in_addr loopback{htonl(INADDR_LOOPBACK)};
  const std::string_view host = "localhost";
  check_tls(gnutls_x509_crt_set_version(made, 3));
  check_tls(gnutls_x509_crt_set_serial(made, serial.data(), serial.size()));
  check_tls(gnutls_x509_crt_set_activation_time(made, std::time(nullptr) - kDay));
  check_tls(gnutls_x509_crt_set_expiration_time(made, std::time(nullptr) + 800 * kDay));
  check_tls(gnutls_x509_crt_set_dn(made, ("O=Cnuas,CN=" + name).c_str(), nullptr));
  check_tls(gnutls_x509_crt_set_subject_alt_name(made, GNUTLS_SAN_DNSNAME, host.data(),
                                                 static_cast<unsigned>(host.size()), GNUTLS_FSAN_APPEND));
  check_tls(gnutls_x509_crt_set_subject_alt_name(made, GNUTLS_SAN_IPADDRESS, &loopback, sizeof loopback,
                                                 GNUTLS_FSAN_APPEND));
  check_tls(gnutls_x509_crt_set_key(made, key));
  check_tls(gnutls_x509_crt_sign2(made, made, key, GNUTLS_DIG_SHA256, 0));

  gnutls_datum_t certificate_text{}, key_text{};
  check_tls(gnutls_x509_crt_export2(made, GNUTLS_X509_FMT_PEM, &certificate_text));
  check_tls(gnutls_x509_privkey_export2(key, GNUTLS_X509_FMT_PEM, &key_text));
  return {take_text(certificate_text), take_text(key_text)};
}

std::string contents_of(const char* file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

struct Exchange {
  HttpRequest request;
  std::size_t received = 0;
};

MHD_Result collect(void* into, MHD_ValueKind kind, const char* key, const char* value) {
  std::string name = key;
  if (kind == MHD_HEADER_KIND) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  (*static_cast<std::map<std::string, std::string>*>(into))[name] = value != nullptr ? value : "";
  return MHD_YES;
}

HttpRequest read_head(MHD_Connection* connection, const char* method, const char* path) {
  HttpRequest request{.method = method, .path = path};
  MHD_get_connection_values(connection, MHD_HEADER_KIND, collect, &request.headers);
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, collect, &request.query);
  char* password = nullptr;
  char* user = MHD_basic_auth_get_username_password(connection, &password);
  if (user != nullptr && password != nullptr) request.basic_credentials.emplace(user, password);
  MHD_free(user);
  MHD_free(password);
  return request;
}

MHD_Result send(MHD_Connection* connection, HttpResponse answer) {
  MHD_Response* response =
      MHD_create_response_from_buffer(answer.body.size(), answer.body.data(), MHD_RESPMEM_MUST_COPY);
  for (const auto& [name, value] : answer.headers)
    MHD_add_response_header(response, name.c_str(), value.c_str());
  const MHD_Result result = MHD_queue_response(connection, answer.status, response);
  MHD_destroy_response(response);
  return result;
}

// Called once for the head, once for each piece of the body, and once more at the end.
MHD_Result serve(void* handler, MHD_Connection* connection, const char* path, const char* method, const char*,
                 const char* piece, std::size_t* piece_size, void** state) {
  if (*state == nullptr) {
    *state = new Exchange{read_head(connection, method, path)};
    return MHD_YES;
  }
  auto& [request, received] = *static_cast<Exchange*>(*state);
  if (*piece_size == 0) return send(connection, (*static_cast<HttpsServer::Handler*>(handler))(request));
  const std::size_t size = std::exchange(*piece_size, 0);
  received += size;
  request.too_large = received > kMaxBodyBytes;
  request.too_large ? request.body.clear() : void(request.body.append(piece, size));
  return received > kMostBytesDropped ? MHD_NO : MHD_YES;
}

void forget(void*, MHD_Connection*, void** state, MHD_RequestTerminationCode) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

}  // namespace

Certificate load_or_make_certificate(const std::string& name) {
  if (std::filesystem::exists(kCertificateFile))
    return {contents_of(kCertificateFile), contents_of(kKeyFile)};
  Certificate made = make_certificate(name);
  std::ofstream(kKeyFile) << made.key;
  std::ofstream(kCertificateFile) << made.certificate;
  return made;
}

HttpsServer::HttpsServer(os::EventLoop& loop, const std::string& address, std::uint16_t port,
                         Certificate certificate, Handler handler)
    : certificate_(std::move(certificate)),
      handler_(std::move(handler)),
      timeout_(loop.scheduler(), [this] { run(); }) {
  const sockaddr_in where{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(address.c_str())}};
  daemon_ = MHD_start_daemon(MHD_USE_TLS | MHD_USE_EPOLL, port, nullptr, nullptr, serve, &handler_,  //
                             MHD_OPTION_SOCK_ADDR, &where,                                           //
                             MHD_OPTION_HTTPS_MEM_CERT, certificate_.certificate.c_str(),            //
                             MHD_OPTION_HTTPS_MEM_KEY, certificate_.key.c_str(),                     //
                             MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1",        //
                             MHD_OPTION_CONNECTION_LIMIT, kMostConnections,                          //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,                            //
                             MHD_OPTION_NOTIFY_COMPLETED, forget, nullptr, MHD_OPTION_END);
  if (daemon_ == nullptr) os::throw_errno(fmt::format("serve HTTPS on {}:{}", address, port));
  // Connections inherit this. Without it, each handshake waits 40 ms for a delayed acknowledgement.
  const int yes = 1;
  setsockopt(MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd, IPPROTO_TCP, TCP_NODELAY,
             &yes, sizeof yes);
  watch_.emplace(loop, MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EPOLLIN,
                 [this](std::uint32_t) { run(); });
  run();
}

HttpsServer::~HttpsServer() {
  watch_.reset();
  MHD_stop_daemon(daemon_);
}

void HttpsServer::run() {
  MHD_run(daemon_);
  MHD_UNSIGNED_LONG_LONG milliseconds = 0;
  if (MHD_get_timeout(daemon_, &milliseconds) == MHD_YES)
    timeout_.arm_after(std::chrono::milliseconds(milliseconds));
}

}  // namespace cnuas::manage::redfish
