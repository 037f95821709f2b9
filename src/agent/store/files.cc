#include "agent/store/files.h"

#include <filesystem>

#include "kube/files.h"
#include "tenant/draft.h"

namespace aliquot::agent::store {
namespace {

constexpr size_t kMaxWholeBytes = size_t{256} << 20U;  // Room for a library with debugging data.

}  // namespace

void Check(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

std::string ReadWhole(const std::string& path) { return kube::ReadPlainFile(path, kMaxWholeBytes); }

void WriteDurably(const std::string& path, std::string_view contents, mode_t mode) {
  tenant::Draft draft{Path(path)};
  Check(draft.Write(contents));
  Check(draft.CommitDurably(mode));
}

void PrepareFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::runtime_error("cannot create " + path + ": " + error.message());
  if (access(path.c_str(), W_OK) != 0) Check(Status::SystemError("cannot use %s", path.c_str()));
  tenant::RemoveAbandonedDrafts(Path(path));
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

}  // namespace aliquot::agent::store
