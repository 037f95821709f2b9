#include "kube/annotations.h"

#include <set>

#include "kube/card_id.h"
#include "kube/field.h"
#include "kube/json.h"
#include "kube/json_annotation.h"
#include "placement/request.h"
#include "placement/spelling.h"

namespace aliquot::kube {
namespace {

using placement::Card;
using placement::kMaxAmount;
using placement::Mode;
using placement::Profile;
using placement::Slice;
using placement::Span;
using placement::Split;

constexpr int64_t kMaxIndex = 1'000'000;
constexpr size_t kMaxProfiles = 32;

[[noreturn]] void Fail(const std::string& key, const std::string& problem) {
  throw BadInput(0, key + ": " + problem);
}

// Records that end with ':', as a list of maps. Fields beyond `names` are dropped.
Value ParseRecords(const char* key, std::string_view text, const std::vector<const char*>& names,
                   size_t least_fields) {
  std::vector<Value> records;
  for (const std::string_view record : Split(text, ':')) {
    if (record.empty()) continue;
    const std::vector<std::string_view> fields = Split(record, ',');
    if (fields.size() < least_fields) {
      Fail(key,
           placement::Quoted(record) + " must have " + std::to_string(least_fields) + " fields");
    }
    std::vector<Member> members;
    for (size_t field = 0; field < std::min(fields.size(), names.size()); ++field) {
      members.push_back({names[field], Value::String(std::string(fields[field]))});
    }
    records.push_back(Value::Map(std::move(members)));
  }
  return Value::List(records);
}

Mode DecodeMode(const Field& field) {
  const std::string text = field.Text();
  for (const Mode mode : {Mode::kShared, Mode::kMig, Mode::kMps}) {
    if (text.empty() || text == ToString(mode)) return mode;
  }
  field.Fail(placement::Quoted(text) + " must be hami-core, mig or mps");
}

Span DecodeSpan(const Field& item) {
  const int64_t start = item["start"].Integer(0, placement::kMaxSegments - 1);
  if (!item["size"].present()) item["size"].Fail("is missing");
  const int64_t size = item["size"].Integer(1, placement::kMaxSegments - start);
  return {static_cast<int>(start), static_cast<int>(size)};
}

Value EncodeSpan(const Span& span) {
  return Value::Map({{"start", Value::Number(span.start)}, {"size", Value::Number(span.size)}});
}

std::vector<Field> AtMost(size_t most, const Field& list) {
  std::vector<Field> items = list.Items();
  if (items.size() > most) list.Fail("has more than " + std::to_string(most) + " items");
  return items;
}

std::vector<Profile> DecodeProfiles(const Field& list) {
  std::vector<Profile> profiles;
  for (const Field& item : AtMost(kMaxProfiles, list)) {
    Profile profile{item["name"].RequiredName(),
                    item["memoryMB"].Integer(0, kMaxAmount),
                    item["core"].Integer(0, 100),
                    item["sliceCount"].Integer(0, placement::kMaxSegments),
                    {}};
    if (profile.memory == 0) item["memoryMB"].Fail("must be above 0");
    for (const Field& span : AtMost(placement::kMaxSegments, item["placements"])) {
      profile.placements.push_back(DecodeSpan(span));
    }
    profiles.push_back(std::move(profile));
  }
  return profiles;
}

Value EncodeProfiles(const std::vector<Profile>& profiles) {
  std::vector<Value> items;
  for (const Profile& profile : profiles) {
    std::vector<Value> spans;
    std::ranges::transform(profile.placements, std::back_inserter(spans), EncodeSpan);
    items.push_back(Value::Map({{"name", Value::String(profile.name)},
                                {"memoryMB", Value::Number(profile.memory)},
                                {"core", Value::Number(profile.cores)},
                                {"sliceCount", Value::Number(profile.compute_slices)},
                                {"placements", Value::List(spans)}}));
  }
  return Value::List(items);
}

Card DecodeCard(const Field& item, const std::string& vendor, bool ours) {
  Card card;
  card.uuid = item["id"].RequiredName();
  CheckCardId(card.uuid, item["id"]);
  card.capacity = {item["count"].Integer(0, kMaxAmount), item["devmem"].Integer(0, kMaxAmount),
                   item["devcore"].Integer(0, kMaxAmount)};
  card.index = static_cast<int>(item["index"].Integer(0, kMaxIndex));
  card.numa = static_cast<int>(item["numa"].Integer(-1, kMaxIndex));
  if (ours) card.mode = DecodeMode(item["mode"]);
  card.healthy = item["health"].Boolean();
  card.vendor = vendor;
  card.type = item["type"].Text();
  card.profiles = DecodeProfiles(item["migProfiles"]);
  if (ours) return card;
  for (const auto& [name, fact] : item["custominfo"].Entries()) {
    if (!fact.is_list() && !fact.is_map()) card.facts[name] = fact.Text();
  }
  return card;
}

std::vector<Slice> DecodeEntry(std::string_view entry, const char* key) {
  const Value records = ParseRecords(key, entry, {"id", "type", "memory", "cores"}, 4);
  std::vector<Slice> slices;
  for (const Field& item : Field(records, key).Items()) {
    // Some releases of HAMi write ",,0,0:" for a container without cards.
    if (item["id"].Text().empty() && item["memory"].Text() == "0") continue;
    // Up to 2.9, HAMi named a MIG instance UUID[GEOMETRY-SLOT], which does not say where it lies.
    const std::string id = item["id"].RequiredName();
    slices.push_back({std::string(placement::Trim(id.substr(0, id.find('[', 1)))),
                      item["type"].Text(), item["memory"].Integer(0, kMaxAmount),
                      item["cores"].Integer(0, kMaxAmount)});
  }
  return slices;
}

}  // namespace

std::vector<Card> DecodeCards(std::string_view text, const std::string& vendor, const char* key) {
  text = placement::Trim(text);
  const Value list =
      text.starts_with('[') || text.starts_with('{') || text == "null"
          ? ParseAnnotation(key, text)
          : ParseRecords(
                key, text,
                {"id", "count", "devmem", "devcore", "type", "numa", "health", "index", "mode"}, 7);
  if (list.members().size() > placement::kMaxCardsPerNode) {
    Fail(key, "more than " + std::to_string(placement::kMaxCardsPerNode) + " cards");
  }
  std::vector<Card> cards;
  std::set<std::string> seen;
  for (const Field& item : Field(list, key).Items()) {
    cards.push_back(DecodeCard(item, vendor, std::string_view(key) == kRegisterKey));
    if (!seen.insert(cards.back().uuid).second) item["id"].Fail("is that of an earlier card");
  }
  return cards;
}

std::vector<std::string> MisspeltCardKeys(std::string_view text) {
  static const std::vector<std::string> kKeys = {
      "id", "index", "count", "devmem", "devcore", "type", "numa", "health", "migProfiles", "mode"};
  text = placement::Trim(text);
  if (!text.starts_with('[')) return {};
  const Value list = ParseAnnotation(kRegisterKey, text);
  std::vector<std::string> warnings;
  std::set<std::string> named;
  for (const Field& item : Field(list, kRegisterKey).Items()) {
    for (const auto& [key, value] : item.Entries()) {
      const std::string meant = placement::MeantBy(key, kKeys);
      if (meant.empty() || item[meant].present() || !named.insert(meant).second) continue;
      std::string& warning = warnings.emplace_back(kRegisterKey);
      warning.append(": ").append(key).append(" is not a key of a card; did you mean ");
      warning.append(meant).append("?");
    }
  }
  return warnings;
}

std::string EncodeCards(const std::vector<Card>& cards) {
  std::vector<Value> items;
  for (const Card& card : cards) {
    std::vector<Member> members = {{"id", Value::String(card.uuid)},
                                   {"index", Value::Number(card.index)},
                                   {"count", Value::Number(card.capacity.slots)},
                                   {"devmem", Value::Number(card.capacity.memory)},
                                   {"devcore", Value::Number(card.capacity.cores)},
                                   {"type", Value::String(card.type)},
                                   {"numa", Value::Number(card.numa)},
                                   {"mode", Value::String(ToString(card.mode))},
                                   {"health", Value::Boolean(card.healthy)}};
    std::erase_if(members, [](const Member& member) {
      const Value& value = member.value;
      return value.kind == Value::Kind::kString ? value.text.empty()
                                                : value.text == "0" || value.text == "false";
    });
    if (!card.profiles.empty()) members.push_back({"migProfiles", EncodeProfiles(card.profiles)});
    items.push_back(Value::Map(std::move(members)));
  }
  return ToJson(Value::List(items));
}

placement::Links DecodeLinks(std::string_view text) {
  const Value list = ParseAnnotation(kLinksKey, text);
  placement::Links links;
  for (const Field& item : Field(list, kLinksKey).Items()) {
    auto& row = links[item["uuid"].RequiredName()];
    for (const auto& [uuid, score] : item["score"].Entries())
      row[uuid] = score.Integer(0, kMaxAmount);
  }
  return links;
}

std::string EncodeLinks(const placement::Links& links) {
  std::vector<Value> items;
  for (const auto& [uuid, row] : links) {
    std::vector<Member> scores;
    for (const auto& [other, score] : row) scores.push_back({other, Value::Number(score)});
    items.push_back(
        Value::Map({{"uuid", Value::String(uuid)}, {"score", Value::Map(std::move(scores))}}));
  }
  return ToJson(Value::List(items));
}

std::vector<placement::ContainerSlices> DecodeSlices(std::string_view text,
                                                     const placement::Pod& pod,
                                                     const placement::Vendor& vendor,
                                                     const char* key) {
  std::vector<std::vector<Slice>> entries;
  std::vector<size_t> positions;
  const std::vector<std::string_view> pieces = Split(text, ';');
  for (size_t position = 0; position < pieces.size(); ++position) {
    std::vector<Slice> slices = DecodeEntry(pieces[position], key);
    if (slices.empty()) continue;
    entries.push_back(std::move(slices));
    positions.push_back(position);
  }

  std::vector<placement::ContainerSlices> containers;
  std::vector<size_t> wanting;
  std::vector<size_t> wanting_regular;
  for (const placement::Container& container : pod.containers) {
    if (WantsCards(container, vendor)) {
      wanting.push_back(containers.size());
      if (container.role == placement::Role::kRegular) wanting_regular.push_back(containers.size());
    }
    containers.push_back({container.role, {}});
  }
  if (wanting.size() == entries.size()) {
    positions = wanting;
  } else if (wanting_regular.size() == entries.size()) {
    positions = wanting_regular;
  }
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    if (positions[entry] >= containers.size())
      Fail(key, "has more entries than the pod has containers");
    containers[positions[entry]].slices = std::move(entries[entry]);
  }
  return containers;
}

std::string EncodeSlices(const std::vector<placement::ContainerSlices>& containers) {
  std::string text;
  for (const placement::ContainerSlices& container : containers) {
    for (const Slice& slice : container.slices) {
      text += slice.uuid + "," + slice.vendor + "," + std::to_string(slice.memory) + "," +
              std::to_string(slice.cores) + ":";
    }
    text += ';';
  }
  return text;
}

void DecodeInstances(std::string_view text, std::vector<placement::ContainerSlices>& containers) {
  if (text.empty()) return;
  // HAMi may number the containers without those that have no card, so only their order counts.
  const Value list = ParseAnnotation(kInstancesKey, text);
  std::multimap<std::pair<int64_t, int64_t>, Field> ordered;
  for (const Field& item : Field(list, kInstancesKey).Items()) {
    ordered.emplace(std::pair(item["containerIndex"].Integer(0, kMaxIndex),
                              item["deviceIndex"].Integer(0, kMaxIndex)),
                    item);
  }
  std::vector<placement::ContainerSlices> result = containers;
  auto next = ordered.begin();
  for (placement::ContainerSlices& container : result) {
    for (Slice& slice : container.slices) {
      if (next == ordered.end() || next->second["gpuUUID"].Text() != slice.uuid) continue;
      const Field& item = (next++)->second;
      slice.instance = {item["profile"].RequiredName(), DecodeSpan(item["placement"])};
    }
  }
  if (next != ordered.end()) next->second["gpuUUID"].Fail("is not a card of that container");
  containers = std::move(result);
}

std::string EncodeInstances(const std::vector<placement::ContainerSlices>& containers) {
  std::vector<Value> items;
  for (const placement::ContainerSlices& container : containers) {
    for (const Slice& slice : container.slices) {
      if (!slice.instance) continue;
      items.push_back(Value::Map({{"containerIndex", Value::Number(&container - containers.data())},
                                  {"deviceIndex", Value::Number(&slice - container.slices.data())},
                                  {"gpuUUID", Value::String(slice.uuid)},
                                  {"profile", Value::String(slice.instance->profile)},
                                  {"placement", EncodeSpan(slice.instance->span)}}));
    }
  }
  return items.empty() ? "" : ToJson(Value::List(items));
}

}  // namespace aliquot::kube
