// All that `cnuas serve` answers.
#pragma once

#include "api/events.h"
#include "api/http.h"
#include "api/routes.h"

namespace cnuas::api {

class Site {
 public:
  using Page = std::function<Response(const Request&)>;

  // It runs `cnuas` to learn the routes, so make it before any thread.
  Site(lab::LabDirectory directory, std::string token);

  // A GET outside /api/v1, where only commands live. A path that ends in '*' takes all that start so.
  // Pages are called from many threads at once, and are all added before serving.
  void add_page(std::string path, Page page) { pages_[std::move(path)] = std::move(page); }

  const lab::LabDirectory& directory() const { return directory_; }
  const std::string& token() const { return token_; }
  Handlers handlers();

 private:
  Response answer(const Request& request);
  Response answer_route(const Route& route, const Request& request);

  lab::LabDirectory directory_;
  std::string token_;
  std::vector<Route> routes_;
  Events events_{directory_, routes_};
  std::map<std::string, Page> pages_;
};

// The web UI, which the build puts in lib/cnuas/web.
void add_user_interface(Site& site);
// /reports lists the simulation reports and scenarios in `folder`, and /reports/NAME is one report.
void add_reports(Site& site, const std::filesystem::path& folder);

}  // namespace cnuas::api
