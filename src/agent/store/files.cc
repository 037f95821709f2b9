#include "agent/store/files.h"

#include <filesystem>

#include "core/crash_point.h"
#include "kube/files.h"
#include "tenant/files.h"

namespace aliquot::agent::store {
namespace {

constexpr std::string_view kDraftPrefix = ".draft-";
constexpr size_t kMaxWholeBytes = size_t{256} << 20U;  // Room for a library with debugging data.

bool WriteAll(const tenant::Fd& file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(file.get(), contents.data(), contents.size());
    if (written < 0) return false;
    contents.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

}  // namespace

void Check(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

std::string ReadWhole(const std::string& path) { return kube::ReadPlainFile(path, kMaxWholeBytes); }

void WriteDurably(const std::string& path, std::string_view contents, mode_t mode) {
  const std::string folder = std::filesystem::path(path).parent_path();
  const Path draft = tenant::Join(Path(folder), kDraftPrefix).Append(tenant::RandomName().view());
  const tenant::Fd file = tenant::CreateFile(draft, mode);
  if (file.valid() && WriteAll(file, contents) && fsync(file.get()) == 0) {
    CrashPoint("file-drafted");
    const tenant::Fd entries(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (rename(draft.c_str(), path.c_str()) == 0 && fsync(entries.get()) == 0) return;
  }
  const Status failure = Status::SystemError("cannot write %s", path.c_str());
  unlink(draft.c_str());
  Check(failure);
}

void PrepareFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::runtime_error("cannot create " + path + ": " + error.message());
  if (access(path.c_str(), W_OK) != 0) Check(Status::SystemError("cannot use %s", path.c_str()));
  for (const std::string& name : NamesIn(path)) {
    if (name.starts_with(kDraftPrefix)) unlink(tenant::Join(Path(path), name).c_str());
  }
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

}  // namespace aliquot::agent::store
