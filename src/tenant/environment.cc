#include "tenant/environment.h"

#include <sys/auxv.h>

#include <climits>
#include <cstdlib>

#include "core/size.h"
#include "tenant/folder.h"
#include "tenant/ledger.h"

namespace aliquot::tenant {
namespace {

constexpr const char* kOverrideFile = "/overrideEnv";
constexpr const char* kDefaultLedger = "/tmp/cudevshr.cache";

// The entry that `name` is about, if it is `stem` alone or with an index.
EnvironmentLimits::Card* CardNamed(std::string_view name, std::string_view stem,
                                   EnvironmentLimits& limits) {
  if (!name.starts_with(stem)) return nullptr;
  name.remove_prefix(stem.size());
  if (name.empty()) return &limits.every_card;
  if (!name.starts_with('_')) return nullptr;
  name.remove_prefix(1);
  const int64_t index = ParseInteger(name).value_or(-1);
  if (index < 0 || index >= static_cast<int64_t>(kMaxCards)) return nullptr;
  return &limits.by_index[static_cast<size_t>(index)];
}

// Returns what was expected instead, or null. An empty value unsets.
const char* Apply(std::string_view name, std::string_view value, EnvironmentLimits& limits) {
  if (auto* card = CardNamed(name, "CUDA_DEVICE_MEMORY_LIMIT", limits)) {
    const auto bytes = value.empty() ? 0 : ParseHamiSize(value);
    if (!bytes) return "a size such as 4096m or 4g, or a number of bytes";
    card->memory_bytes = *bytes;
  } else if (auto* paced_card = CardNamed(name, "CUDA_DEVICE_SM_LIMIT", limits)) {
    if (value.size() > 1 && value.ends_with('%')) value.remove_suffix(1);
    const int64_t percent = value.empty() ? 0 : ParseInteger(value).value_or(-1);
    if (percent < 0) return "a whole number of percent";
    paced_card->compute = static_cast<int>(std::min<int64_t>(percent, 100));
  } else if (name == "CUDA_TASK_PRIORITY") {
    const int64_t priority = ParseInteger(value).value_or(INT64_MAX);
    if (value.empty()) {
      limits.priority.reset();
    } else if (priority < -kMaxPriority || priority > kMaxPriority) {
      return "an integer from -1000000 to 1000000";
    } else {
      limits.priority = static_cast<int>(priority);
    }
  } else if (name == "GPU_CORE_UTILIZATION_POLICY") {
    limits.policy = ParsePolicy(value);  // As in HAMi, any other word means the default.
  } else if (name == "CUDA_DEVICE_MEMORY_SHARED_CACHE") {
    limits.shared_cache = value.empty() ? Path() : Absolute(value);
  } else if (name == "LIBVGPU_HOST_PROCFS") {
    limits.host_procfs = Path(value);
  } else if (name == "LIBVGPU_HOSTPID_BROKER") {
    limits.use_broker = value == "1";
  }
  return nullptr;
}

// Leaves the value in `assignment`. People write override files as they write shell scripts.
std::string_view TakeName(std::string_view& assignment) {
  constexpr std::string_view kExport = "export";
  std::string_view name = Trim(TakeUntil(assignment, '='));
  if (name.starts_with(kExport) && name.find_first_of(" \t") == kExport.size()) {
    name.remove_prefix(kExport.size());
  }
  return Trim(name);
}

Status ApplyAssignment(std::string_view value, const char* source, EnvironmentLimits& limits) {
  const std::string_view name = TakeName(value);
  value = Trim(value);
  const bool quoted = value.size() >= 2 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  if (quoted) value = {value.data() + 1, value.size() - 2};
  const char* expected = Apply(name, value, limits);
  if (expected == nullptr) return {};
  return Status::Error("%.*s=\"%.*s\"%s: expected %s", Width(name), name.data(), Width(value),
                       value.data(), source, expected);
}

bool IsOverridden(std::string_view assignment, std::string_view overrides) {
  const std::string_view name = TakeUntil(assignment, '=');
  while (!overrides.empty()) {
    std::string_view line = WithoutComment(TakeLine(overrides));
    if (TakeName(line) == name) return true;
  }
  return false;
}

bool IsListed(std::string_view assignment, std::string_view list) {
  while (!list.empty()) {
    if (TakeUntil(list, ',') == assignment) return true;
  }
  return false;
}

// The file ends at its first line of text without '='. Blank lines and comments do not end it, or
// the limits after them would be lost without a word.
std::string_view AssignmentsOf(std::string_view file) {
  file = SkipByteOrderMark(file);
  for (std::string_view rest = file; !rest.empty();) {
    const char* start = rest.data();
    const std::string_view line = WithoutComment(TakeLine(rest));
    if (!line.empty() && line.find('=') == std::string_view::npos) return {file.data(), start};
  }
  return file;
}

// Fails if a line names a limit that will not take effect.
Status CheckNoLimitIsLost(std::string_view file, std::string_view assignments) {
  file = SkipByteOrderMark(file);
  for (int number = 1; !file.empty(); ++number) {
    const bool is_read = file.data() < assignments.data() + assignments.size();
    const std::string_view line = WithoutComment(TakeLine(file));
    std::string_view value = line;
    const std::string_view name = TakeName(value);
    for (const char* limit : {"CUDA_DEVICE_MEMORY_LIMIT", "CUDA_DEVICE_SM_LIMIT"}) {
      const size_t at = line.rfind(limit);
      if (at == std::string_view::npos ||
          (at > 0 && (line[at - 1] == '$' || line[at - 1] == '{'))) {
        continue;
      }
      if (is_read && name.data() == line.data() + at) continue;
      return Status::Error(
          "%s, line %d, \"%.*s\": expected NAME=VALUE, on this line and all before it",
          kOverrideFile, number, Width(line), line.data());
    }
  }
  return {};
}

bool IsSet(const EnvironmentLimits::Card& card) {
  return card.memory_bytes != 0 || card.compute != 0;
}

}  // namespace

bool EnvironmentLimits::any() const { return IsSet(every_card) || any_by_index() || priority; }

bool EnvironmentLimits::any_by_index() const { return std::ranges::any_of(by_index, IsSet); }

EnvironmentLimits::Card EnvironmentLimits::ForCard(size_t index) const {
  Card card = index < by_index.size() ? by_index[index] : Card();
  if (card.memory_bytes == 0) card.memory_bytes = every_card.memory_bytes;
  if (card.compute == 0) card.compute = every_card.compute;
  // 100 is HAMi's default, so it means no limit rather than a claim to the whole card.
  if (card.compute == 100) card.compute = 0;
  return card;
}

Status ParseEnvironmentLimits(std::string_view overrides, const char* const* environment,
                              EnvironmentLimits& limits, std::string_view copies) {
  limits = {};
  if (overrides.find('\0') != std::string_view::npos) {
    return Status::Error("%s is not plain text: save it as UTF-8", kOverrideFile);
  }
  ALIQUOT_RETURN_IF_ERROR(CheckNoLimitIsLost(overrides, AssignmentsOf(overrides)));
  overrides = AssignmentsOf(overrides);
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (IsOverridden(*environment, overrides) || IsListed(*environment, copies)) continue;
    ALIQUOT_RETURN_IF_ERROR(ApplyAssignment(*environment, "", limits));
  }
  while (!overrides.empty()) {
    ALIQUOT_RETURN_IF_ERROR(
        ApplyAssignment(WithoutComment(TakeLine(overrides)), " in /overrideEnv", limits));
  }
  return {};
}

Status ReadEnvironmentLimits(EnvironmentLimits& limits) {
  char buffer[32 * kKiB];
  std::string_view overrides;
  // Kubernetes mounts files through symlinks, and only root can put one here.
  char target[PATH_MAX];
  if (realpath(kOverrideFile, target) != nullptr) {
    ALIQUOT_RETURN_IF_ERROR(ReadFile(Path(target), buffer, overrides));
  }
  const char* copies = secure_getenv(kCopiesVariable);
  // Without the grant, the copies are all that is left of the limits.
  if (copies == nullptr || access(kFixedGrantPath, F_OK) != 0) copies = "";
  // A set-user-ID program must not create files where its caller says.
  return ParseEnvironmentLimits(overrides, getauxval(AT_SECURE) != 0 ? nullptr : environ, limits,
                                copies);
}

Status PrepareEnvironmentLedger(const EnvironmentLimits& limits, Path& ledger) {
  ledger = limits.shared_cache.empty() ? Path(kDefaultLedger) : limits.shared_cache;
  // HAMi's own file may be there, and still in use.
  if (Ledger::IsForeignFile(ledger)) ledger.Append(".aliquot");
  const Status status = Ledger::Create(ledger);
  if (status.ok() || !limits.shared_cache.empty()) return status;

  // A read-only root has no /tmp to write to.
  const Path runtime = RuntimeDirectory();
  ALIQUOT_RETURN_IF_ERROR(PrepareRuntimeDirectory(runtime));
  ledger = Join(runtime, ".ledger");
  return Ledger::Create(ledger);
}

}  // namespace aliquot::tenant
