#include "cli/findings.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/console.h"

namespace filprove::cli {

void Findings::ok(std::string_view topic, const std::string& detail) {
  add({"ok", std::string(topic), detail, ""});
}

void Findings::warn(std::string_view topic, const std::string& detail, const std::string& fix) {
  add({"warn", std::string(topic), detail, fix});
}

void Findings::problem(Fault fault, std::string_view topic, const std::string& detail,
                       const std::string& fix) {
  status_ = std::max(status_, exit_status(fault));
  add({"fail", std::string(topic), detail, fix});
}

int Findings::finish() const {
  if (!json_) {
    print_line(status_ == kDone ? "no check failed" : "fix what failed, then run doctor again");
    return status_;
  }
  Json checks = Json::array();
  for (const Finding& finding : findings_) {
    checks.push_back({{"check", finding.topic},
                      {"status", finding.status},
                      {"detail", finding.detail},
                      {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}});
  }
  print_json({{"ok", status_ == kDone}, {"checks", checks}});
  return status_;
}

void Findings::add(Finding finding) {
  if (!json_) {
    const std::string padding(6 - finding.status.size(), ' ');
    print_text(finding.status, padding, finding.topic, ": ", finding.detail);
    if (!finding.fix.empty()) print_text("      fix: ", finding.fix);
  }
  findings_.push_back(std::move(finding));
}

}  // namespace filprove::cli
