#include "core/grant.h"

#include "core/size.h"

namespace aliquot {
namespace {

constexpr std::string_view kMagic = "aliquot-grant";
constexpr int kVersion = 1;

// Lets a later release add a fact that this one may safely ignore. Any other unknown key might be
// a limit, and is refused.
constexpr std::string_view kOptionalPrefix = "x-";

constexpr std::array kPolicyNames = {"force", "borrow", "disable"};
constexpr std::array kStateNames = {"running", "paused", "swapped"};

template <typename Enum, size_t kCount>
std::optional<Enum> ParseEnum(std::string_view text, const std::array<const char*, kCount>& names) {
  for (size_t i = 0; i < kCount; ++i) {
    if (EqualsIgnoringCase(text, names[i])) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

std::optional<int> ParseBetween(std::string_view text, int least, int most) {
  const std::optional<int64_t> value = ParseInteger(text);
  if (!value || *value < least || *value > most) return std::nullopt;
  return static_cast<int>(*value);
}

std::optional<bool> ParseYesOrNo(std::string_view text) {
  return ParseEnum<bool>(text, std::array{"no", "yes"});
}

std::optional<TenantName> ParseName(std::string_view text) {
  return IsValidTenantName(text) ? std::optional(TenantName(text)) : std::nullopt;
}

std::optional<Path> ParsePath(std::string_view text) {
  const Path path(text);
  const bool whole = !path.truncated() && text.find('\0') == std::string_view::npos;
  return whole && !path.empty() ? std::optional(path) : std::nullopt;
}

template <typename Value>
Status Assign(Value& field, const std::optional<Value>& value, const char* expected) {
  if (!value) return Status::Error("expected %s", expected);
  field = *value;
  return {};
}

std::string_view TakeWord(std::string_view& text) {
  const std::string_view word(text.data(), std::min(text.find_first_of(" \t"), text.size()));
  text.remove_prefix(word.size());
  text = Trim(text);
  return word;
}

// Were the last of two values to win, a forgotten line could undo a limit.
class SeenKeys {
 public:
  Status Add(std::string_view key) {
    if (key == "card" || key.starts_with(kOptionalPrefix) || count_ == keys_.size()) return {};
    if (std::ranges::count(keys_, key) > 0) {
      return Status::Error("%.*s is given twice", Width(key), key.data());
    }
    keys_[count_++] = key;
    return {};
  }

 private:
  std::array<std::string_view, 16> keys_;
  size_t count_ = 0;
};

Status ParseCard(std::string_view text, Grant& grant) {
  CardGrant card;
  SeenKeys seen;
  ALIQUOT_RETURN_IF_ERROR(Assign(card.uuid, Uuid::Parse(TakeWord(text)), "a card's UUID"));
  while (!text.empty()) {
    std::string_view value = TakeWord(text);
    const std::string_view key = TakeUntil(value, '=');
    if (key == "memory") {
      ALIQUOT_RETURN_IF_ERROR(Assign(card.memory_bytes, ParseSize(value, 1), "memory=BYTES"));
    } else if (key == "compute") {
      ALIQUOT_RETURN_IF_ERROR(Assign(card.compute, ParseBetween(value, 0, 100), "compute=0..100"));
    } else if (!key.starts_with(kOptionalPrefix)) {
      return Status::Error("expected memory= or compute=");
    }
    ALIQUOT_RETURN_IF_ERROR(seen.Add(key));
  }
  return grant.AddCard(card);
}

Status ParseLine(std::string_view value, Grant& grant, GrantPaths& paths) {
  const std::string_view key = TakeWord(value);
  if (key == "card") return ParseCard(value, grant);
  if (key == "name") return Assign(grant.name, ParseName(value), "a tenant's name");
  if (key == "within") return Assign(grant.within, ParseName(value), "a tenant's name");
  if (key == "policy") return Assign(grant.policy, ParsePolicy(value), "force, borrow or disable");
  if (key == "priority") {
    return Assign(grant.priority, ParseBetween(value, -kMaxPriority, kMaxPriority), "an integer");
  }
  if (key == "state") {
    return Assign(grant.state, ParseEnum<RunState>(value, kStateNames),
                  "running, paused or swapped");
  }
  if (key == "environment") return Assign(grant.from_environment, ParseYesOrNo(value), "yes or no");
  if (key == "x-swappable") return Assign(grant.swappable, ParseYesOrNo(value), "yes or no");
  if (key == "x-parked") return Assign(grant.parked, ParseYesOrNo(value), "yes or no");
  if (key == "broker") return Assign(paths.use_broker, ParseYesOrNo(value), "yes or no");
  if (key == "ledger") return Assign(paths.ledger, ParsePath(value), "a path");
  if (key == "runtime") return Assign(paths.runtime, ParsePath(value), "a path");
  if (key == "outer") return Assign(paths.outer, ParsePath(value), "a path");
  return key.starts_with(kOptionalPrefix) ? Status() : Status::Error("unknown key");
}

Status ParseFirstLine(std::string_view line) {
  if (TakeWord(line) != kMagic) return Status::Error("expected \"aliquot-grant %d\"", kVersion);
  if (ParseInteger(line) != kVersion) {
    return Status::Error("this release reads only version %d", kVersion);
  }
  return {};
}

}  // namespace

bool IsValidTenantName(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kMaxNameLength && name.front() != '.' &&
         name.front() != '-' && std::ranges::all_of(name, allowed);
}

const char* ToString(Policy policy) { return kPolicyNames[static_cast<size_t>(policy)]; }
const char* ToString(RunState state) { return kStateNames[static_cast<size_t>(state)]; }

std::optional<Policy> ParsePolicy(std::string_view text) {
  return ParseEnum<Policy>(text, kPolicyNames);
}

const CardGrant* Grant::Find(const Uuid& uuid) const {
  for (const CardGrant& card : cards()) {
    if (card.uuid == uuid) return &card;
  }
  return nullptr;
}

Status Grant::AddCard(const CardGrant& card) {
  if (Find(card.uuid) != nullptr) {
    return Status::Error("card %s is named twice", card.uuid.ToText().c_str());
  }
  if (card_count == kMaxCards) return Status::Error("a grant has at most %zu cards", kMaxCards);
  card_storage[card_count++] = card;
  return {};
}

GrantText FormatGrant(const Grant& grant, const GrantPaths* paths) {
  GrantText text(kMagic);
  text.AppendFormat(" %d\nname %s\n", kVersion, grant.name.c_str());
  for (const CardGrant& card : grant.cards()) {
    text.AppendFormat("card %s memory=%lu compute=%d\n", card.uuid.ToText().c_str(),
                      card.memory_bytes, card.compute);
  }
  text.AppendFormat("policy %s\npriority %d\nstate %s\n", ToString(grant.policy), grant.priority,
                    ToString(grant.state));
  if (!grant.within.empty()) text.AppendFormat("within %s\n", grant.within.c_str());
  if (grant.from_environment) text.Append("environment yes\n");
  if (grant.swappable) text.Append("x-swappable yes\n");
  if (grant.parked) text.Append("x-parked yes\n");
  if (paths != nullptr) {
    text.AppendFormat("ledger %s\nruntime %s\n", paths->ledger.c_str(), paths->runtime.c_str());
    if (!paths->outer.empty()) text.AppendFormat("outer %s\n", paths->outer.c_str());
    if (paths->use_broker) text.Append("broker yes\n");
  }
  return text.Append("end\n");
}

Status ParseGrant(std::string_view text, Grant& grant, GrantPaths* paths) {
  GrantPaths found;
  SeenKeys seen;
  grant = {};
  text = SkipByteOrderMark(text);
  bool begun = false;
  bool ended = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = WithoutComment(TakeLine(text));
    if (line.empty()) continue;
    Status status;
    if (ended) {
      status = Status::Error("nothing may follow \"end\"");
    } else if (!begun) {
      status = ParseFirstLine(line);
      begun = true;
    } else if (line == "end") {
      ended = true;
    } else {
      std::string_view rest = line;
      status = ParseLine(line, grant, found);
      if (status.ok()) status = seen.Add(TakeWord(rest));
    }
    if (!status.ok()) {
      return Status::Error("line %d, \"%.*s\": %s", number, Width(line), line.data(),
                           status.message());
    }
  }
  // A file that was cut short must not read as a grant with fewer limits.
  if (!ended) return Status::Error("it stops before its last line, \"end\"");
  if (grant.name.empty()) return Status::Error("it has no \"name\" line");
  if (paths == nullptr) return {};
  if (found.ledger.empty() || found.runtime.empty()) {
    return Status::Error("it needs a \"ledger\" and a \"runtime\" line");
  }
  *paths = found;
  return {};
}

}  // namespace aliquot
