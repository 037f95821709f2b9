// The amounts that a container names.
#pragma once

#include "placement/pod.h"
#include "placement/quantity.h"

namespace aliquot::placement {

// Its limits, else its requests. The readers throw a Refusal that names the field.
class Resources {
 public:
  // About 10 TiB. Whoever writes more without a binary suffix was thinking of bytes.
  static constexpr int64_t kMostPlainMiB = 10'000'000;

  explicit Resources(const Container& container) : container_(container) {}

  const Container& container() const { return container_; }

  const std::string* Text(const std::string& name) const {
    for (const StringMap* list : {&container_.limits, &container_.requests}) {
      if (const auto found = list->find(name); found != list->end()) return &found->second;
    }
    return nullptr;
  }

  [[noreturn]] void Refuse(const std::string& name, const std::string& problem) const {
    throw Refusal(name + " in container " + container_.name, Quoted(*Text(name)) + " " + problem);
  }

  std::optional<Quantity> Read(const std::string& name) const {
    const std::string* text = Text(name);
    if (text == nullptr) return std::nullopt;
    const std::optional<Quantity> quantity = ParseQuantity(*text);
    if (!quantity) Refuse(name, "is not a quantity");
    if (const auto request = container_.requests.find(name); request != container_.requests.end()) {
      const std::optional<Quantity> other = ParseQuantity(request->second);
      if (!other || other->value != quantity->value || other->binary != quantity->binary) {
        Refuse(name, "in limits differs from " + Quoted(request->second) + " in requests");
      }
    }
    return quantity;
  }

  std::optional<int64_t> Integer(const std::string& name, int64_t most = -1) const {
    const std::optional<Quantity> quantity = Read(name);
    if (!quantity) return std::nullopt;
    if (!quantity->whole || quantity->value < 0 || (most >= 0 && quantity->value > most)) {
      Refuse(name, most >= 0 ? "must be an integer between 0 and " + std::to_string(most)
                             : "must be an integer, 0 or more");
    }
    return std::min(quantity->value, kMaxAmount);
  }

  std::optional<int64_t> Memory(const std::string& name, int64_t factor) const {
    const std::optional<Quantity> quantity = Read(name);
    if (!quantity) return std::nullopt;
    if (quantity->value < 0 || (!quantity->binary && !quantity->whole)) {
      Refuse(name, "must be a whole number of MiB, as in 4096, or a size, as in 4Gi");
    }
    if (!quantity->binary && quantity->value > kMostPlainMiB) {
      Refuse(name, "counts MiB, and no card has that many; for bytes write Mi or Gi, as in 4Gi");
    }
    return ToMiB(*quantity, factor);
  }

 private:
  const Container& container_;
};

}  // namespace aliquot::placement
