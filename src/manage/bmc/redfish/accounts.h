// Who may log in, and who has.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/scheduler.h"

namespace cnuas::manage::redfish {

// Each may do all that those before it may. The first is for requests without credentials.
enum class Role { kAnybody, kReadOnly, kOperator, kAdministrator };

inline const std::vector<std::string> kRoleNames{"ReadOnly", "Operator", "Administrator"};
inline const std::string& name_of(Role role) { return kRoleNames[static_cast<std::size_t>(role) - 1]; }

struct Account {
  std::string name;
  Role role = Role::kReadOnly;
  bool enabled = true;
  std::string salt, digest;
};

struct Session {
  std::string user, token;
  Instant last_used;
};

// IPMI's limits, since the first account serves it too.
inline constexpr std::size_t kLongestName = 16, kShortestPassword = 8, kLongestPassword = 19;

class Accounts {
 public:
  static constexpr std::size_t kMostAccounts = 15;
  static constexpr std::size_t kMostSessions = 64;

  // They are kept in a file in the working directory. Without one, there is the administrator given here.
  Accounts(Scheduler& scheduler, const std::string& first_user, const std::string& first_password);

  // These throw Refusal.
  static void check_name(const std::string& name);
  static void set_password(Account& account, const std::string& password);

  const std::vector<Account>& all() const { return accounts_; }
  const Account* find(const std::string& name) const;
  // A new account, or a change to one. Disabling or removing one ends its sessions.
  void store(const Account& account);
  void remove(const std::string& name);

  // These give null unless the credentials are good and the account is enabled.
  const Account* authenticate(const std::string& name, const std::string& password) const;
  const Account* authenticate(const std::string& token);

  // By id.
  const std::map<std::string, Session>& sessions();
  std::string open_session(const Account& account);
  void close_session(const std::string& id) { sessions_.erase(id); }

  std::chrono::seconds session_timeout{1800};

 private:
  void save();

  Scheduler& scheduler_;
  std::vector<Account> accounts_;
  std::map<std::string, Session> sessions_;
};

}  // namespace cnuas::manage::redfish
