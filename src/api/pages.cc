// What people look at: the web UI and simulation reports.
#include <fstream>

#include "api/results.h"
#include "api/site.h"
#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "os/process.h"

namespace cnuas::api {
namespace {

namespace fs = std::filesystem;

constexpr char kHtml[] = "text/html; charset=utf-8";
constexpr std::size_t kMaxPageBytes = 64 << 20;

// The browser itself then refuses whatever is from outside, and any script but ours.
constexpr char kInterfacePolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
// Anybody may have written a file that looks like a report.
constexpr char kReportPolicy[] =
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";

constexpr std::string_view kReportMark = R"(<meta name="generator" content="cnuas sim">)";

std::string start_of(const fs::path& path, std::size_t size) {
  std::string text(size, '\0');
  std::ifstream file(path);
  text.resize(file.read(text.data(), static_cast<std::streamsize>(size)).gcount());
  return text;
}

bool is_file(const fs::path& path, const char* extension) {
  std::error_code unreadable;
  return path.extension() == extension && fs::is_regular_file(path, unreadable);
}

bool is_report(const fs::path& path) {
  return is_file(path, ".html") && start_of(path, 512).find(kReportMark) != std::string::npos;
}

// Lab files are TOML too, and have no topology.
bool is_scenario(const fs::path& path) {
  return is_file(path, ".toml") && start_of(path, 64 << 10).find("[topology") != std::string::npos;
}

ReportListing list_reports(const fs::path& folder) {
  ReportListing listing{folder.native()};
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (is_scenario(path)) listing.scenarios.push_back(path.filename().native());
    // Running a scenario replaces the file of its report's name, whatever that holds.
    if (path.native().ends_with(".report.html")) listing.taken.push_back(path.filename().native());
    if (!is_report(path)) continue;
    const auto written = std::chrono::file_clock::to_sys(fs::last_write_time(path)).time_since_epoch();
    listing.reports.push_back({path.filename().native(), written / std::chrono::milliseconds(1)});
  }
  return listing;
}

}  // namespace

void add_user_interface(Site& site) {
  const fs::path folder = os::find_beside_us("../lib/cnuas/web");
  site.add_page("/", [folder, &site](const Request&) {
    constexpr std::string_view kBlank = "{{token}}";
    std::string page = read_file(folder / "index.html", kMaxPageBytes);
    for (std::size_t at = 0; (at = page.find(kBlank, at)) != std::string::npos;)
      page.replace(at, kBlank.size(), site.token());
    return Response{kHtml, page, kOk, {{"Content-Security-Policy", kInterfacePolicy}}};
  });
  for (const auto& [name, type] : {std::pair{"app.js", "text/javascript"}, {"app.css", "text/css"}}) {
    site.add_page(fmt::format("/{}", name), [path = folder / name, type = type](const Request&) {
      return Response{fmt::format("{}; charset=utf-8", type), read_file(path, kMaxPageBytes)};
    });
  }
}

void add_reports(Site& site, const fs::path& folder) {
  site.add_page("/reports", [folder](const Request&) {
    return Response{"application/json", to_json(list_reports(folder)) + "\n"};
  });
  site.add_page("/reports/*", [folder](const Request& request) {
    const std::string name = request.path.substr(std::string_view("/reports/").size());
    if (name.find('/') != std::string::npos || !is_report(folder / name))
      throw HttpError(kNotFound, "there is no report {} in {}", quote_word(name), folder.native());
    return Response{
        kHtml, read_file(folder / name, kMaxPageBytes), kOk, {{"Content-Security-Policy", kReportPolicy}}};
  });
}

}  // namespace cnuas::api
