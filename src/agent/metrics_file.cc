#include "agent/metrics_file.h"

#include "agent/log.h"
#include "tenant/draft.h"

namespace aliquot::agent {

MetricsFile::~MetricsFile() {
  if (written_.empty()) return;
  if (const Status status = WriteIfChanged(); !status.ok()) Log(status.message());
}

Status MetricsFile::Start() {
  // Writing replaces what is there, which must not be such a thing as /dev/null.
  struct stat existing {};
  if (lstat(path_.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
    return Status::Error("cannot keep metrics in %s: it is not a regular file", path_.c_str());
  }
  return WriteIfChanged();
}

Status MetricsFile::Run(const StopSignal& stop) {
  // A full disk must neither stop the other components nor fill the log.
  bool failing = false;
  while (!stop.Wait(kSecond)) {
    const Status status = WriteIfChanged();
    if (!status.ok() && !failing) Log(status.message());
    failing = !status.ok();
  }
  return {};
}

Status MetricsFile::WriteIfChanged() {
  std::string text = metrics_.Render();
  if (text == written_) return {};
  ALIQUOT_RETURN_IF_ERROR(tenant::ReplaceFile(path_, text, 0644));
  written_ = std::move(text);
  return {};
}

}  // namespace aliquot::agent
