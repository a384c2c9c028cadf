#include "manage/bmc/redfish/accounts.h"

#include <fmt/format.h>
#include <gnutls/crypto.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/crypto.h"
#include "base/error.h"
#include "base/output_file.h"
#include "manage/bmc/redfish/refusal.h"

namespace cnuas::manage::redfish {
namespace {

constexpr char kFile[] = "accounts";

std::string random_hex(std::size_t size) {
  std::vector<std::uint8_t> bytes(size);
  fill_with_random_bytes(bytes);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// A fast hash, since Basic authentication comes with every request, and only the lab's owner can read the
// file.
std::string digest_of(const std::string& salt, const std::string& password) {
  std::array<std::uint8_t, 32> digest{};
  CNUAS_CHECK(gnutls_hmac_fast(GNUTLS_MAC_SHA256, salt.data(), salt.size(), password.data(), password.size(),
                               digest.data()) == 0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

Accounts::Accounts(Scheduler& scheduler, const std::string& first_user, const std::string& first_password)
    : scheduler_(scheduler) {
  std::ifstream file(kFile);
  Account account;
  for (int role = 0; file >> account.name >> role >> account.enabled >> account.salt >> account.digest;) {
    account.role = static_cast<Role>(role);
    accounts_.push_back(account);
  }
  if (!accounts_.empty()) return;
  account = {first_user, Role::kAdministrator};
  set_password(account, first_password);
  store(account);
}

void Accounts::check_name(const std::string& name) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (name.empty() || name.size() > kLongestName || name.front() == '.' ||
      !std::ranges::all_of(name, allowed)) {
    throw Refusal(kPropertyFormat, {name, "UserName"});
  }
}

void Accounts::set_password(Account& account, const std::string& password) {
  const auto allowed = [](char letter) { return letter > ' ' && letter <= '~' && letter != '"'; };
  if (password.size() < kShortestPassword || password.size() > kLongestPassword ||
      !std::ranges::all_of(password, allowed)) {
    throw Refusal(kPropertyFormat, {"(hidden)", "Password"});
  }
  account.salt = random_hex(16);
  account.digest = digest_of(account.salt, password);
}

const Account* Accounts::find(const std::string& name) const {
  const auto found = std::ranges::find(accounts_, name, &Account::name);
  return found == accounts_.end() ? nullptr : &*found;
}

void Accounts::store(const Account& account) {
  const auto found = std::ranges::find(accounts_, account.name, &Account::name);
  if (found == accounts_.end() && accounts_.size() == kMostAccounts) throw Refusal(kCreateLimit);
  (found == accounts_.end() ? accounts_.emplace_back() : *found) = account;
  save();
}

void Accounts::remove(const std::string& name) {
  std::erase_if(accounts_, [&](const Account& account) { return account.name == name; });
  save();
}

void Accounts::save() {
  std::erase_if(sessions_, [this](const auto& session) {
    const Account* account = find(session.second.user);
    return account == nullptr || !account->enabled;
  });
  OutputFile file(kFile);
  for (const Account& account : accounts_) {
    file.write(fmt::format("{} {} {:d} {} {}\n", account.name, static_cast<int>(account.role),
                           account.enabled, account.salt, account.digest));
  }
  file.commit();
}

const Account* Accounts::authenticate(const std::string& name, const std::string& password) const {
  const Account* found = find(name);
  // An unknown name takes as long as a known one.
  const Account& account = found != nullptr ? *found : accounts_.front();
  return same_secret(digest_of(account.salt, password), account.digest) && account.enabled ? found : nullptr;
}

const Account* Accounts::authenticate(const std::string& token) {
  for (const auto& [id, session] : sessions()) {
    if (!same_secret(session.token, token)) continue;
    sessions_[id].last_used = scheduler_.now();
    return find(session.user);
  }
  return nullptr;
}

const std::map<std::string, Session>& Accounts::sessions() {
  std::erase_if(sessions_, [this](const auto& session) {
    return scheduler_.now() - session.second.last_used > session_timeout;
  });
  return sessions_;
}

std::string Accounts::open_session(const Account& account) {
  if (sessions().size() == kMostSessions) throw Refusal(kSessionLimit);
  std::string id = random_hex(5);
  sessions_[id] = {account.name, random_hex(16), scheduler_.now()};
  return id;
}

}  // namespace cnuas::manage::redfish
