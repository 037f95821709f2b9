#include "agent/monitor/observer.h"

#include <fmt/core.h>

#include "core/size.h"

namespace aliquot::agent::monitor {
namespace {

// However many scrapers there are, the tenants' files are read no more often than this.
constexpr Nanos kLeastAge = 100 * kMillisecond;

constexpr Nanos kDriverPatience = 2 * kSecond;

// A survey that is this much later than due is stuck.
constexpr Nanos kPatience = 5 * kSecond;

CardReport DescribeCard(const cards::Card& card, const Survey& survey) {
  CardReport report;
  report.uuid = card.offer.uuid;
  report.index = card.offer.index;
  // HAMi's monitor puts this before every name, and its plugin only before some.
  report.type = (card.offer.type.starts_with("NVIDIA-") ? "" : "NVIDIA-") + card.offer.type;
  report.healthy = card.offer.healthy;
  report.fault = card.fault;
  report.memory_total_bytes = static_cast<uint64_t>(card.memory_mib) * kMiB;
  if (const auto found = survey.cards.find(report.uuid); found != survey.cards.end()) {
    report.gauges = found->second.reading;
    // The containers on a MIG card are no tenants, and no strangers either.
    const bool split = card.offer.mode == placement::Mode::kMig || card.static_instances;
    if (!split) report.unmanaged_bytes = found->second.unmanaged_bytes;
  }
  return report;
}

void CountUnreadable(const census::Census& census, UnreadableFiles& unreadable) {
  for (const auto& [name, seen] : census.tenants) {
    unreadable.grants += seen.damage.empty() ? 0 : 1;
    unreadable.records += seen.unreadable_records;
    unreadable.pod_tags += seen.unreadable_pod ? 1 : 0;
  }
}

// A pod can be made again under its name while the old one's folder is still there.
void MarkSuperseded(std::vector<TenantReport>& tenants, const Path& runtime) {
  const auto rank = [&](const TenantReport& report) {
    struct stat tag {};
    lstat(tenant::Folder(runtime, report.tenant.name).pod_tag().c_str(), &tag);
    return ToNanos(tag.st_mtim);
  };
  TenantReport* best = nullptr;
  for (TenantReport& next : tenants) {  // Equal labels are neighbours.
    if (best == nullptr || best->tenant.label != next.tenant.label) {
      best = &next;
    } else {
      (rank(next) > rank(*best) ? std::exchange(best, &next) : &next)->superseded = true;
    }
  }
}

// A process without the library can be on a card that its tenant was not given.
void AddTrespasses(census::TenantUse& tenant, const Survey& survey) {
  for (const auto& [name, card] : survey.cards) {
    const auto uuid = card.by_tenant.contains(tenant.name) ? Uuid::Parse(name) : std::nullopt;
    const auto is_there = [&](const census::SliceUse& slice) { return slice.grant.uuid == uuid; };
    if (uuid && std::ranges::none_of(tenant.slices, is_there)) {
      tenant.slices.emplace_back().grant.uuid = *uuid;
    }
  }
}

void AddToCard(SliceReport& slice, const std::string& tenant, const Survey& survey,
               CardReport& card) {
  ++card.tenants;
  card.compute_used_percent =
      std::min(card.compute_used_percent + slice.history.compute_percent, 100.0);
  if (const auto surveyed = survey.cards.find(card.uuid); surveyed != survey.cards.end()) {
    const auto& sightings = surveyed->second.by_tenant;
    if (const auto own = sightings.find(tenant); own != sightings.end()) {
      slice.sighting = own->second;
    }
  }
  if (card.gauges.encoder_percent) slice.encoder_percent = slice.sighting.encoder_percent;
  if (card.gauges.decoder_percent) slice.decoder_percent = slice.sighting.decoder_percent;
}

}  // namespace

Observer::Observer(const MonitorOptions& options, const cards::Watcher& watcher)
    : node_(options.node_name),
      runtime_(options.runtime_dir.empty() ? tenant::RuntimeDirectory()
                                           : tenant::Absolute(options.runtime_dir)),
      window_(options.window),
      watcher_(watcher),
      surveyor_(runtime_) {}

void Observer::Sample() {
  std::unique_lock lock(mutex_);
  const auto before = census_;
  lock.unlock();
  const std::optional<cards::Usage> readings = watcher_.Measure(kDriverPatience);

  lock.lock();
  Refresh(window_);
  const auto after = census_;
  lock.unlock();
  Survey survey = readings ? surveyor_.Attribute(*readings, *before, *after) : Survey();

  lock.lock();
  survey_ = std::move(survey);
  report_ = nullptr;
}

std::shared_ptr<const Report> Observer::Look() {
  const std::lock_guard lock(mutex_);
  // A scrape sets a mark only while Sample is stuck.
  if (!report_ || Now() - report_->taken_at >= kLeastAge) Refresh(2 * window_);
  return report_;
}

std::string Observer::DriverProblem(const cards::Snapshot& snapshot) const {
  if (!snapshot.ready()) return "waiting for " + snapshot.waiting_for;
  if (snapshot.platform == cards::Platform::kTegra) return {};  // NVML is never asked there.
  if (survey_.taken_at == 0) return "NVML has not answered";
  const Nanos age = Now() - survey_.taken_at;
  if (age > window_ + kPatience) return fmt::format("NVML last answered {} s ago", age / kSecond);
  return {};
}

void Observer::Refresh(Nanos mark_after) {
  const auto snapshot = watcher_.snapshot();
  Report report;
  report.node = node_;
  report.driver_problem = DriverProblem(*snapshot);
  if (!report.driver_problem.empty()) survey_.cards.clear();
  std::vector<census::SeenCard> cards;
  for (const cards::Card& card : snapshot->PhysicalCards()) {
    report.cards.push_back(DescribeCard(card, survey_));
    cards.emplace_back().uuid = Uuid::Parse(card.offer.uuid).value_or(Uuid());
  }

  const auto before = census_;
  census_ = std::make_shared<census::Census>(census::TakeCensus(runtime_, *before));
  census::Usage usage = census::MeasureUsage(*before, std::move(cards), *census_, 0);
  for (size_t i = 0; i < report.cards.size(); ++i) {
    report.cards[i].memory_granted_bytes = usage.cards[i].memory_granted;
    report.cards[i].compute_granted_percent = usage.cards[i].compute_granted;
  }
  tally_.Begin(census_->taken_at, mark_after);
  report.taken_at = census_->taken_at;
  report.window = tally_.window();
  report.tenants.reserve(usage.tenants.size());
  for (census::TenantUse& tenant : usage.tenants) {
    if (tenant.depth == 0) report.tenants.push_back(Describe(std::move(tenant), report));
  }
  MarkSuperseded(report.tenants, runtime_);
  CountUnreadable(*census_, report.unreadable);
  report_ = std::make_shared<Report>(std::move(report));
}

TenantReport Observer::Describe(census::TenantUse tenant, Report& report) {
  using State = census::LedgerTotals::State;
  census::LedgerTotals ledger = census::ReadLedgerTotals(runtime_, *census_->Find(tenant.name));
  if (ledger.state == State::kDamaged) ++report.unreadable.ledgers;
  AddTrespasses(tenant, survey_);

  std::vector<SliceReport> slices;
  for (census::SliceUse& use : std::exchange(tenant.slices, {})) {
    SliceReport& slice = slices.emplace_back();
    slice.uuid = use.grant.uuid.ToText().view();
    slice.history = tally_.Count(
        tenant.name, use,
        ledger.state == State::kRead ? &ledger.by_card[use.grant.uuid.Key()] : nullptr);
    slice.now = std::move(use);
    const auto card = std::ranges::find(report.cards, slice.uuid, &CardReport::uuid);
    if (card != report.cards.end()) AddToCard(slice, tenant.name, survey_, *card);
  }
  return {std::move(tenant), std::move(slices)};
}

}  // namespace aliquot::agent::monitor
