#include "cli/control/top_layout.h"

#include <fmt/core.h>

#include <cmath>

#include "cli/control/wording.h"
#include "cli/quantities.h"
#include "cli/tenants.h"
#include "core/size.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

// Widths include the gap after the column.
constexpr size_t kLeastNameWidth = 12;
constexpr size_t kMostNameWidth = 48;
constexpr size_t kMemoryWidth = 22;
constexpr size_t kComputeWidth = 12;
constexpr size_t kWaitWidth = 5;
constexpr size_t kStateWidth = 8;
constexpr size_t kDetailWidth = 36;
constexpr size_t kLeastBarWidth = 7;
constexpr size_t kGoodBarWidth = 13;
constexpr size_t kMostBarWidth = 43;

struct Columns {
  size_t name = kLeastNameWidth;
  size_t bar = 0;
  bool details = false;
};

// An amount against what was granted, or against the whole card where nothing was.
struct Gauge {
  double used = 0;
  double full = 0;
  std::string label;
  Style when_beyond = Style::kAlarm;
};

struct Row {
  std::string name;
  Style style = Style::kPlain;
  Gauge memory;
  Gauge compute;
  std::string wait;
  std::string state;
  std::string details;
};

Columns ChooseColumns(const Usage& usage, size_t width) {
  size_t longest = 0;
  for (const TenantUse& tenant : usage.tenants) {
    longest = std::max(longest, IndentedName(tenant).size() + 3);
  }
  size_t spare =
      Excess(width, kLeastNameWidth + kMemoryWidth + kComputeWidth + kWaitWidth + kStateWidth);
  Columns columns;
  const size_t for_names = spare < 2 * kLeastBarWidth ? spare : spare - 2 * kLeastBarWidth;
  columns.name =
      std::clamp(std::min(longest, kLeastNameWidth + for_names), kLeastNameWidth, kMostNameWidth);
  spare -= columns.name - kLeastNameWidth;
  columns.details = spare >= kDetailWidth + 2 * kGoodBarWidth;
  if (columns.details) spare -= kDetailWidth;
  if (spare >= 2 * kLeastBarWidth) columns.bar = std::min(spare / 2, kMostBarWidth);
  return columns;
}

// Ends in '~' if it had to be cut.
std::string Cell(std::string text, size_t width) {
  if (text.size() >= width) text = text.substr(0, width - 2) + '~';
  text.resize(width, ' ');
  return text;
}

// '|' is use within the grant, and '+' is use beyond it.
void AddBar(Line& line, const Gauge& gauge, size_t width) {
  if (width == 0) return;
  if (gauge.full <= 0) return line.push_back({std::string(width, ' ')});
  const size_t inside = width - 3;
  const auto cells = [&](double amount) {
    const double part = amount / std::max(gauge.used, gauge.full);
    return static_cast<size_t>(std::lround(part * static_cast<double>(inside)));
  };
  const size_t within = cells(std::min(gauge.used, gauge.full));
  const size_t beyond = cells(gauge.used) - within;
  line.push_back({"["});
  line.push_back({std::string(within, '|'), Style::kGood});
  line.push_back({std::string(beyond, '+'), gauge.when_beyond});
  line.push_back({std::string(inside - within - beyond, ' ') + "] "});
}

Line Draw(const Row& row, const Columns& columns) {
  Line line = {{Cell(row.name, columns.name), row.style}};
  AddBar(line, row.memory, columns.bar);
  line.push_back({Cell(row.memory.label, kMemoryWidth), row.style});
  AddBar(line, row.compute, columns.bar);
  line.push_back({Cell(row.compute.label, kComputeWidth), row.style});
  line.push_back({Cell(row.wait, kWaitWidth), row.style});
  line.push_back(
      {Cell(row.state, kStateWidth), row.state == "running" ? row.style : Style::kAlarm});
  if (columns.details) line.push_back({row.details, row.style});
  return line;
}

std::string Details(std::string_view owner, std::string_view policy, std::string_view priority,
                    std::string_view identity) {
  return fmt::format("{}{:8}{:4} {}", Cell(std::string(owner), 10), policy, priority, identity);
}

Line Heading(const Columns& columns) {
  return {{Cell("TENANT", columns.name) + Cell("MEMORY", columns.bar + kMemoryWidth) +
               Cell("COMPUTE", columns.bar + kComputeWidth) + Cell("WAIT", kWaitWidth) +
               Cell("STATE", kStateWidth) +
               (columns.details ? Details("OWNER", "POLICY", "PRIO", "IDENTITY") : ""),
           Style::kLegend}};
}

Row CardRow(const CardUse& use) {
  Row row;
  row.name = "  all";
  row.memory = {
      static_cast<double>(use.card.used_bytes), static_cast<double>(use.card.total_bytes),
      fmt::format("{} / {}", SizeText(use.card.used_bytes), SizeText(use.card.total_bytes))};
  row.compute = {use.compute, 100, fmt::format("{:.0f}% / 100%", use.compute)};
  row.style = Style::kHeading;
  return row;
}

Row TenantRow(const TenantUse& tenant, const SliceUse& slice, uint64_t card_bytes) {
  const CardGrant& grant = slice.grant;
  Row row;
  row.name = "  " + IndentedName(tenant);
  row.memory = {static_cast<double>(slice.use.memory()),
                static_cast<double>(grant.memory_bytes != 0 ? grant.memory_bytes : card_bytes),
                MemoryOfGrant(slice)};
  row.compute = {slice.use.compute, grant.compute != 0 ? grant.compute : 100.0,
                 ComputeOfGrant(slice), Style::kBeyond};
  row.wait = fmt::format("{:.0f}%", slice.use.waiting);
  row.state = tenant.StateName();
  row.details = tenant.damage.empty()
                    ? Details(UserName(tenant.owner), ToString(tenant.policy),
                              std::to_string(tenant.priority), IdentityTiers(slice))
                    : Details(UserName(tenant.owner), "-", "-", IdentityTiers(slice));
  return row;
}

Row StrangerRow(const SeenCard& card) {
  uint64_t bytes = 0;
  for (const ListedProcess& process : card.processes) bytes += process.bytes.value_or(0);
  Row row;
  row.name = "  no tenant";
  row.memory = {static_cast<double>(bytes), static_cast<double>(card.total_bytes), SizeText(bytes)};
  row.details = Processes(card.processes.size());
  return row;
}

void AddCard(std::vector<Line>& lines, const Usage& usage, const CardUse& use,
             const Columns& columns) {
  lines.push_back(
      {{fmt::format("GPU {}  {}", use.card.index, use.card.name), Style::kHeading},
       {fmt::format("  granted: {}, {}%", SizeText(use.memory_granted), use.compute_granted)}});
  lines.push_back(Draw(CardRow(use), columns));
  for (const TenantUse& tenant : usage.tenants) {
    for (const SliceUse& slice : tenant.slices) {
      if (slice.grant.uuid != use.card.uuid) continue;
      lines.push_back(Draw(TenantRow(tenant, slice, use.card.total_bytes), columns));
    }
  }
  if (!use.card.processes.empty()) lines.push_back(Draw(StrangerRow(use.card), columns));
}

void AddTenantsWithoutCard(std::vector<Line>& lines, const Usage& usage, const Columns& columns) {
  std::vector<Line> rows;
  for (const TenantUse& tenant : usage.tenants) {
    if (tenant.slices.empty()) rows.push_back(Draw(TenantRow(tenant, {}, 0), columns));
    for (const SliceUse& slice : tenant.slices) {
      if (!slice.card_index) rows.push_back(Draw(TenantRow(tenant, slice, 0), columns));
    }
  }
  if (!rows.empty()) lines.push_back({{"On no card that NVML shows", Style::kHeading}});
  lines.insert(lines.end(), rows.begin(), rows.end());
}

}  // namespace

std::vector<Line> LayOutTop(const Usage& usage, size_t width) {
  const Columns columns = ChooseColumns(usage, width);
  std::vector<Line> lines = {Heading(columns)};
  if (!usage.card_problem.empty())
    lines.push_back({{Printable(usage.card_problem), Style::kAlarm}});
  for (const CardUse& card : usage.cards) AddCard(lines, usage, card, columns);
  AddTenantsWithoutCard(lines, usage, columns);
  return lines;
}

}  // namespace aliquot::cli::control
