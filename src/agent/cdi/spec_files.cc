#include "agent/cdi/spec_files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "agent/log.h"
#include "tenant/draft.h"

namespace aliquot::agent::cdi {
namespace {

constexpr Nanos kLookPeriod = 10 * kSecond;
constexpr Nanos kLookPeriodWhileWaiting = 500 * kMillisecond;

bool Holds(const Path& path, const std::string& text) {
  std::vector<char> buffer(text.size() + 1);
  std::string_view contents;
  return tenant::ReadFile(path, buffer, contents).ok() && contents == text;
}

}  // namespace

// Runtimes read only names that end in .json or .yaml, which a draft's does not.
bool WriteSpec(const Spec& spec, const std::string& folder, const std::string& name) {
  const Path path = tenant::Join(Path(folder), name);
  const std::string text = EncodeSpec(spec);
  if (Holds(path, text)) return false;
  std::error_code shown_by_writing;
  std::filesystem::create_directories(folder, shown_by_writing);
  if (const Status status = tenant::ReplaceFile(path, text, 0644); !status.ok()) {
    throw std::runtime_error(status.message());
  }
  return true;
}

std::string SpecFiles::Maintain(const std::function<Offer()>& current) {
  const std::lock_guard lock(mutex_);
  const Offer offer = current();
  if (offer != offer_ || Now() >= next_look_) Refresh(offer);
  return problem_;
}

std::vector<std::string> SpecFiles::NamesFor(const std::vector<std::string>& devices,
                                             const Offer& offer) {
  const std::lock_guard lock(mutex_);
  Refresh(offer);
  if (!problem_.empty()) throw std::runtime_error("waiting for " + problem_);
  std::vector<std::string> names;
  for (const std::string& device : devices) {
    if (!gpu_.devices.contains(device)) throw std::runtime_error("the CDI spec lacks " + device);
    names.push_back(gpu_.kind + "=" + device);
  }
  for (const auto& [kind, present] : extras_) {
    if (present) names.push_back(kind + "=all");
  }
  return names;
}

void SpecFiles::Refresh(const Offer& offer) {
  offer_ = offer;
  try {
    const Spec before = std::exchange(gpu_, GpuSpec(offer, options_));
    for (const std::string& warning : gpu_.warnings) {
      if (std::ranges::count(before.warnings, warning) == 0) Log(warning);
    }
    Store(gpu_);
    for (const Extra& extra : Extras()) {
      if (options_.*extra.enabled) RefreshExtra(extra);
    }
    problem_.clear();
  } catch (const std::runtime_error& error) {
    problem_ = std::string("what CDI needs: ") + error.what();
  }
  next_look_ = Now() + (problem_.empty() ? kLookPeriod : kLookPeriodWhileWaiting);
}

// One setting serves all nodes, so a node that lacks an extra goes on without it.
void SpecFiles::RefreshExtra(const Extra& extra) {
  const std::string kind = options_.vendor + "/" + extra.name;
  bool& present = extras_.emplace(kind, true).first->second;
  try {
    Store(ExtraSpec(extra, options_));
    present = true;
  } catch (const Missing& missing) {
    if (std::exchange(present, false)) {
      Log("containers get no " + kind + " for want of " + missing.what());
    }
  }
}

void SpecFiles::Store(const Spec& spec) const {
  std::string name = spec.kind + ".json";
  std::ranges::replace(name, '/', '-');
  if (WriteSpec(spec, options_.spec_dir, name)) Log("wrote " + options_.spec_dir + "/" + name);
}

}  // namespace aliquot::agent::cdi
