#include "sim/settings.h"

#include <cstdio>
#include <cstdlib>
#include <map>

#include "core/text.h"
#include "sim/procfs.h"
#include "sim/state.h"

namespace aliquot::sim {
namespace {

constexpr uint64_t kSmallestCard = 16 * kMiB;
constexpr uint64_t kLargestCard = 1024 * kGiB;

[[noreturn]] void Refuse(const char* name, std::string_view value, const std::string& expected) {
  throw SetupError(std::string(name) + "=" + std::string(value.substr(0, 100)) + " is not " +
                   expected);
}

void ReadCards(std::string_view text, Settings& settings) {
  if (text.empty()) throw SetupError("ALIQUOT_SIM is not set; set it to the cards, as in 2x24GiB");
  std::string_view rest = text;
  const int64_t count = ParseInteger(TakeUntil(rest, 'x')).value_or(0);
  settings.model = Model::Named(rest);
  const uint64_t bytes =
      settings.model != nullptr ? settings.model->memory_mib * kMiB : ParseSize(rest).value_or(0);
  if (count < 1 || count > kMaxCards || bytes < kSmallestCard || bytes > kLargestCard) {
    Refuse("ALIQUOT_SIM", text,
           "COUNTxSIZE, as in 2x24GiB, with 1 to " + std::to_string(kMaxCards) + " cards of " +
               FormatSize(kSmallestCard).c_str() + " to " + FormatSize(kLargestCard).c_str() +
               ", or of A100 or H100");
  }
  settings.cards = static_cast<unsigned>(count);
  settings.card_bytes = bytes;
}

PidView ReadPidView(std::string_view text) {
  if (text.empty() || text == "local") return PidView::kLocal;
  if (text == "host") return PidView::kHost;
  if (text == "hidden") return PidView::kHidden;
  Refuse("ALIQUOT_SIM_PIDS", text, "local, host or hidden");
}

// Returns the card of the MIG device with this UUID, or -1. CUDA uses only a card's first.
int64_t ReadSeat(std::string_view uuid, Settings& settings) {
  for (unsigned card = 0; settings.model != nullptr && card < settings.cards; ++card) {
    for (const MigProfile& profile : settings.model->profiles) {
      for (MigSeat seat = {&profile, 0}; seat.start < kSegments; ++seat.start) {
        if (settings.UuidOf(card, seat) != uuid) continue;
        if (settings.seats[card].profile == nullptr) settings.seats[card] = seat;
        return card;
      }
    }
  }
  return -1;
}

std::vector<unsigned> ReadVisible(std::string_view text, Settings& settings) {
  const unsigned cards = settings.cards;
  std::vector<bool> chosen(cards, text.empty());
  for (std::string_view rest = text == "none" ? "" : text; !rest.empty();) {
    const std::string_view entry = Trim(TakeUntil(rest, ','));
    const int64_t card =
        entry.starts_with("MIG-") ? ReadSeat(entry, settings) : ParseInteger(entry).value_or(-1);
    if (card < 0 || card >= cards) Refuse("ALIQUOT_SIM_VISIBLE", text, "a list of cards, or none");
    chosen[static_cast<size_t>(card)] = true;
  }
  std::vector<unsigned> visible;
  for (unsigned card = 0; card < cards; ++card) {
    if (chosen[card]) visible.push_back(card);
  }
  return visible;
}

}  // namespace

void SetupError::Print() const { fprintf(stderr, "aliquot: simulated driver: %s\n", what()); }

Settings Settings::Read(const std::function<const char*(const char*)>& lookup) {
  const auto text = [&](const char* name) {
    const char* value = lookup(name);
    return std::string_view(value != nullptr ? value : "");
  };
  const auto read_switch = [&](const char* name, bool& value) {
    if (text(name).empty()) return;
    if (text(name) != "0" && text(name) != "1") Refuse(name, text(name), "0 or 1");
    value = text(name) == "1";
  };

  Settings settings;
  ReadCards(text("ALIQUOT_SIM"), settings);
  if (const auto context = text("ALIQUOT_SIM_CONTEXT"); !context.empty()) {
    const auto bytes = ParseSize(context);
    if (!bytes) Refuse("ALIQUOT_SIM_CONTEXT", context, std::string("a size: ") + kAcceptedSizes);
    settings.context_bytes = *bytes;
  }
  settings.pids = ReadPidView(text("ALIQUOT_SIM_PIDS"));
  read_switch("ALIQUOT_SIM_CHECKPOINT", settings.checkpoints);
  read_switch("ALIQUOT_SIM_STRICT", settings.strict);
  if (const auto proc = text("ALIQUOT_SIM_HOST_PROC"); !proc.empty()) settings.host_proc = proc;
  settings.conditions_path = text("ALIQUOT_SIM_CONDITIONS");
  settings.machine_name = text("ALIQUOT_SIM_MACHINE");
  settings.visible = ReadVisible(text("ALIQUOT_SIM_VISIBLE"), settings);
  settings.state_path = text("ALIQUOT_SIM_STATE");
  if (settings.state_path.empty()) {
    settings.state_path = "/dev/shm/aliquot-sim-v" + std::to_string(kStateVersion) + "-" +
                          std::to_string(settings.cards) + "x" +
                          std::to_string(settings.card_bytes);
  }
  return settings;
}

Settings Settings::OfThisProcess() {
  const std::optional<std::string> file = ReadFile(kSettingsFile);
  if (!file) return Read(getenv);
  std::map<std::string, std::string> values;
  for (std::string_view rest = SkipByteOrderMark(*file); !rest.empty();) {
    std::string_view line = WithoutComment(TakeLine(rest));
    const std::string name(Trim(TakeUntil(line, '=')));
    values[name] = Trim(line);
  }
  return Read([&](const char* name) { return values[name].c_str(); });
}

Uuid Settings::UuidOf(unsigned card) const { return CardUuid(card, machine_name); }

std::string Settings::UuidOf(unsigned card, const MigSeat& seat) const {
  Uuid uuid = UuidOf(card);
  uuid.bytes[4] = static_cast<uint8_t>(seat.profile->id);
  uuid.bytes[5] = static_cast<uint8_t>(seat.start);
  return std::string(uuid.ToText().view()).replace(0, 3, "MIG");
}

// An H200 keeps 615 of its 143,771 MiB.
uint64_t Settings::reserved_bytes() const { return RoundUp(card_bytes * 615 / 143'771, 2 * kMiB); }

Uuid CardUuid(unsigned card, std::string_view machine_name) {
  Uuid uuid = {{0, 0x51, 0x3a, 0x7e, 0xa1, 0x19, 0x40, 0x07, 0x80, 0, 0, 0, 0, 0, 0, 0}};
  uuid.bytes.front() = static_cast<uint8_t>((card + 10) % 16 * 0x11);
  uuid.bytes.back() = static_cast<uint8_t>(card);
  uint64_t hash = machine_name.empty() ? 0 : Hash(machine_name);
  for (const unsigned byte : {1U, 2U, 3U, 10U, 11U, 12U, 13U, 14U}) {
    uuid.bytes[byte] ^= static_cast<uint8_t>(hash);
    hash >>= 8U;
  }
  return uuid;
}

unsigned CardPciBus(unsigned card) { return 0x10 + card; }

bool IsPciAddressOf(unsigned card, const char* text) {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the count is checked.
  if (sscanf(text, "%x:%x:%x", &domain, &bus, &device) != 3) {
    domain = 0;
    if (sscanf(text, "%x:%x", &bus, &device) != 2) return false;
  }
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
  return domain == 0 && bus == CardPciBus(card) && device == 0;
}

}  // namespace aliquot::sim
