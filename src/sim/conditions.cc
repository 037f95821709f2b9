#include "sim/conditions.h"

namespace aliquot::sim {
namespace {

using namespace nvml;

constexpr std::pair<std::string_view, Query> kQueries[] = {
    {"memory", Query::kMemory}, {"reserved", Query::kReservedMemory}, {"pci", Query::kPci},
    {"minor", Query::kMinor},   {"topology", Query::kTopology},       {"events", Query::kEvents},
    {"video", Query::kVideo}};

constexpr std::pair<std::string_view, nvmlGpuTopologyLevel_t> kPaths[] = {
    {"board", NVML_TOPOLOGY_INTERNAL},    {"switch", NVML_TOPOLOGY_SINGLE},
    {"switches", NVML_TOPOLOGY_MULTIPLE}, {"bridge", NVML_TOPOLOGY_HOSTBRIDGE},
    {"cpu", NVML_TOPOLOGY_NODE},          {"system", NVML_TOPOLOGY_SYSTEM}};

constexpr std::pair<std::string_view, bool Conditions::*> kDriverStates[] = {
    {"no-driver", &Conditions::no_driver},
    {"mismatch", &Conditions::mismatch},
    {"hang", &Conditions::hang}};

// The words of one line. Each reader throws SetupError.
class Words {
 public:
  explicit Words(std::string_view line) : rest_(line) {}

  bool Take(std::string_view word) {
    if (Next() != word) return false;
    rest_ = Trim(rest_.substr(word.size()));
    return true;
  }

  unsigned Number(unsigned most) {
    const int64_t number = ParseInteger(Next()).value_or(-1);
    if (number < 0 || number > most) Refuse("a number up to " + std::to_string(most));
    Take(Next());
    return static_cast<unsigned>(number);
  }

  template <typename Choice, size_t kCount>
  Choice OneOf(const std::pair<std::string_view, Choice> (&choices)[kCount]) {
    std::string names;
    for (const auto& [name, choice] : choices) {
      if (Take(name)) return choice;
      names.append(names.empty() ? "one of " : ", ").append(name);
    }
    Refuse(names);
  }

  void End() const {
    if (!rest_.empty()) Refuse("the end of the line");
  }

  [[noreturn]] void Refuse(const std::string& expected) const {
    throw SetupError("expected " + expected + " at \"" + std::string(rest_.substr(0, 40)) + "\"");
  }

 private:
  std::string_view Next() const { return rest_.substr(0, rest_.find_first_of(" \t")); }

  std::string_view rest_;
};

void ReadTrait(Words& words, unsigned last_card, CardConditions& card) {
  if (words.Take("lost")) {
    card.failure = NVML_ERROR_GPU_IS_LOST;
  } else if (words.Take("fails")) {
    card.failure = nvmlReturn_t{words.Number(NVML_ERROR_UNKNOWN)};
  } else if (words.Take("spoils-events")) {
    card.spoils_events = true;
  } else if (words.Take("mig-pending")) {
    card.mig_pending = true;
  } else if (words.Take("mig")) {
    card.mig = true;
  } else if (words.Take("no-reset")) {
    card.no_reset = true;
  } else if (words.Take("remap-failed")) {
    card.remap_failed = true;
  } else if (words.Take("unsupported")) {
    card.unsupported.insert(words.OneOf(kQueries));
  } else if (words.Take("numa")) {
    card.numa_node = words.Number(63);
  } else if (words.Take("pci")) {
    const unsigned other = words.Number(last_card);
    card.pci_paths[other] = words.OneOf(kPaths);
  } else if (words.Take("nvlink")) {
    const unsigned peer = words.Take("switch") ? kNvSwitch : words.Number(last_card);
    const unsigned count = words.Number(kMaxNvLinks - static_cast<unsigned>(card.nvlinks.size()));
    card.nvlinks.insert(card.nvlinks.end(), count, peer);
  } else if (words.Take("video")) {
    card.encoder_percent = words.Number(100);
    card.decoder_percent = words.Number(100);
  } else {
    words.Refuse(
        "xid, lost, fails, spoils-events, mig, mig-pending, no-reset, remap-failed, unsupported, "
        "numa, pci, nvlink or video");
  }
}

void ReadLine(Words words, unsigned last_card, Conditions& conditions) {
  for (const auto& [word, state] : kDriverStates) {
    if (!words.Take(word)) continue;
    words.End();
    conditions.*state = true;
    return;
  }
  if (!words.Take("card")) words.Refuse("card, no-driver, mismatch or hang");
  const unsigned number = words.Number(last_card);
  if (words.Take("xid")) {
    const Xid xid = {number, words.Number(999)};
    words.End();
    conditions.xids.push_back(xid);
    return;
  }
  CardConditions card = conditions.cards[number];
  ReadTrait(words, last_card, card);
  words.End();
  conditions.cards[number] = std::move(card);
}

}  // namespace

nvmlGpuTopologyLevel_t CardConditions::PathTo(unsigned card) const {
  const auto found = pci_paths.find(card);
  return found != pci_paths.end() ? found->second : NVML_TOPOLOGY_SINGLE;
}

Conditions Conditions::Parse(std::string_view text, unsigned card_count,
                             const std::function<void(const std::string&)>& complain) {
  Conditions conditions;
  text = SkipByteOrderMark(text);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = WithoutComment(TakeLine(text));
    try {
      if (!line.empty()) ReadLine(Words(line), card_count - 1, conditions);
    } catch (const SetupError& error) {
      complain(std::to_string(number) + ": " + error.what());
    }
  }
  return conditions;
}

}  // namespace aliquot::sim
