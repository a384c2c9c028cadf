#include "manage/bmc/redfish/certificate.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>

#include <array>
#include <filesystem>
#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text_file.h"

namespace cnuas::manage::redfish {
namespace {

constexpr std::size_t kMaxPemBytes = 1 << 20;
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

http::Certificate make_certificate(const std::string& name) {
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

}  // namespace

http::Certificate load_or_make_certificate(const std::string& name) {
  if (std::filesystem::exists(kCertificateFile))
    return {read_file(kCertificateFile, kMaxPemBytes), read_file(kKeyFile, kMaxPemBytes)};
  http::Certificate made = make_certificate(name);
  // In this order, so that a BMC which is stopped meanwhile starts afresh.
  write_file(kKeyFile, made.key);
  write_file(kCertificateFile, made.certificate);
  return made;
}

}  // namespace cnuas::manage::redfish
