#include "agent/cards/fault_files.h"

#include <filesystem>

#include "agent/cards/diagnosis.h"
#include "agent/log.h"
#include "tenant/draft.h"

namespace aliquot::agent::cards {
namespace {

// The first line. The boot's ID and the fault follow, a line each.
constexpr std::string_view kHeader = "aliquot-fault 1";

}  // namespace

FaultFiles::FaultFiles(const std::string& state_dir, const std::string& system_root)
    : folder_(state_dir.empty() ? "" : state_dir + "/faults/"),
      boot_(FirstLine(system_root + "/proc/sys/kernel/random/boot_id")) {}

void FaultFiles::Record(const std::string& uuid, const std::string& fault) {
  if (!Fault(uuid).empty()) return;
  if (!folder_.empty()) {
    std::error_code shows_below;
    std::filesystem::create_directories(folder_, shows_below);
    const std::string text = std::string(kHeader) + "\n" + boot_ + "\n" + fault + "\n";
    const Status written = tenant::ReplaceFile(Path(folder_ + uuid), text, 0644);
    if (written.ok()) return;
    Log(written.message());
  }
  unwritten_[uuid] = fault + "; reset the card, then restart the agent";
}

std::string FaultFiles::Fault(const std::string& uuid) const {
  if (const auto kept = unwritten_.find(uuid); kept != unwritten_.end()) return kept->second;
  if (folder_.empty()) return "";
  const std::string file = folder_ + uuid;
  char buffer[1024];
  std::string_view text;
  const Status read = tenant::ReadFile(Path(file), buffer, text);
  if (read.error_number() == ENOENT || read.error_number() == ENOTDIR) return "";
  if (!read.ok() || TakeLine(text) != kHeader) {
    return "a fault that this release cannot read; check the card, then delete " + file;
  }
  if (TakeLine(text) != boot_) return "";
  return std::string(TakeLine(text)) + "; restart the node, or reset the card and delete " + file;
}

}  // namespace aliquot::agent::cards
