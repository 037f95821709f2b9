#include "cli/control/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/control/wording.h"
#include "program/printable.h"

namespace aliquot::cli::control {

const char* ToString(Verdict verdict) {
  constexpr std::array kNames = {"ok", "warning", "failed"};
  return kNames[static_cast<size_t>(verdict)];
}

void Findings::Pass(std::string check, std::string detail) {
  all_.push_back({std::move(check), Verdict::kOk, std::move(detail), {}});
}

void Findings::Warn(std::string check, std::string detail, std::string remedy) {
  all_.push_back({std::move(check), Verdict::kWarning, std::move(detail), std::move(remedy)});
}

void Findings::Fail(std::string check, std::string detail, std::string remedy) {
  all_.push_back({std::move(check), Verdict::kFailure, std::move(detail), std::move(remedy)});
}

void Findings::Append(const Findings& more) {
  all_.insert(all_.end(), more.all_.begin(), more.all_.end());
}

bool Findings::healthy() const {
  return std::ranges::count(all_, Verdict::kFailure, &Finding::verdict) == 0;
}

std::string Findings::ToText() const {
  size_t width = 0;
  for (const Finding& finding : all_) width = std::max(width, finding.check.size());
  std::string text;
  for (const Finding& finding : all_) {
    text += fmt::format("{:7}  {:{}}  {}\n", ToString(finding.verdict), finding.check, width,
                        Printable(finding.detail));
    if (!finding.remedy.empty()) {
      text += fmt::format("{:7}  {:{}}  Remedy: {}\n", "", "", width, Printable(finding.remedy));
    }
  }
  return text;
}

}  // namespace aliquot::cli::control
