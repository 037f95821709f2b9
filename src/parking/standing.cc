#include "parking/standing.h"

#include "core/size.h"
#include "tenant/draft.h"

namespace aliquot::parking {
namespace {

Path StandingOf(const tenant::Folder& folder, Speaker speaker) {
  return tenant::Join(folder.path(), speaker == Speaker::kWarden ? "warden" : "resuming");
}

std::optional<Standing> Parse(const tenant::Fd& file) {
  const Standing expected;
  Standing standing;
  if (pread(file.get(), &standing, sizeof standing, 0) != sizeof standing ||
      standing.magic != expected.magic || standing.version != expected.version ||
      standing.whereabouts > Whereabouts::kReturning) {
    return std::nullopt;
  }
  // Within these bounds no sum that a reader makes can overflow.
  for (Nanos* time : {&standing.looked_at, &standing.woke_at, &standing.wanted_since}) {
    *time = std::clamp<Nanos>(*time, 0, Now());
  }
  for (Nanos* length : {&standing.min_residency, &standing.move_time}) {
    *length = std::clamp<Nanos>(*length, 0, kLongestMinResidency);
  }
  for (Need& need : standing.needs) {
    need.bytes = std::min(need.bytes, kMaxSize);
    need.margin = std::min(need.margin, kMaxSize);
  }
  standing.obstacle.back() = '\0';
  return standing;
}

}  // namespace

std::string_view Standing::ObstacleAt(Nanos now) const {
  return now < obstacle_until ? obstacle.data() : "";
}

std::optional<Standing> ReadStanding(const tenant::Folder& folder, Speaker speaker) {
  const tenant::Fd file = tenant::OpenRegular(StandingOf(folder, speaker), O_RDONLY);
  return file.valid() && tenant::IsAlive(file) ? Parse(file) : std::nullopt;
}

std::optional<Standing> ReadLastStanding(const tenant::Folder& folder) {
  return Parse(tenant::OpenRegular(StandingOf(folder, Speaker::kWarden), O_RDONLY));
}

void RemoveStanding(const tenant::Folder& folder, Speaker speaker) {
  unlink(StandingOf(folder, speaker).c_str());
}

OwnStanding::~OwnStanding() {
  if (!to_remove_.empty()) unlink(to_remove_.c_str());
}

// A fresh file, because anyone may hold a lock on the old one.
Status OwnStanding::Publish(const tenant::Folder& folder, const Standing& first, Speaker speaker) {
  tenant::Draft draft(StandingOf(folder, speaker));
  ALIQUOT_RETURN_IF_ERROR(draft.Write({reinterpret_cast<const char*>(&first), sizeof first}));
  if (!SetLock(draft.descriptor(), 0, tenant::LockMode::kExclusive)) {
    return Status::SystemError("cannot lock %s", draft.file().c_str());
  }
  ALIQUOT_RETURN_IF_ERROR(draft.Commit(0644));
  file_ = draft.TakeDescriptor();
  if (speaker == Speaker::kResume) to_remove_ = draft.file();
  return {};
}

void OwnStanding::Update(const Standing& standing) const {
  // The file has its blocks since Publish.
  [[maybe_unused]] const ssize_t written = pwrite(file_.get(), &standing, sizeof standing, 0);
}

Path BellOf(const tenant::Folder& folder) { return tenant::Join(folder.path(), "bell"); }

void Ring(const tenant::Folder& folder) { tenant::OpenRegular(BellOf(folder), O_RDONLY); }

}  // namespace aliquot::parking
