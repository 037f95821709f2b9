// The three annotations through which a running pod is resized (docs/resizing.md): the owner's
// request, the scheduler's status and the agent's answers. Each decoder throws BadInput with the
// annotation's key, in words for the pod's owner.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace aliquot::kube {

inline constexpr const char* kResizeKey = "aliquot.io/resize";               // On pods.
inline constexpr const char* kResizeStatusKey = "aliquot.io/resize-status";  // On pods.
inline constexpr const char* kResizeAnswersKey = "aliquot.io/resizes";       // On nodes.
inline constexpr int kResizeVersion = 1;

// The amounts apply to each of the container's cards. At least one is given.
struct ResizeRequest {
  std::string token = {};      // Its "id": anything that tells it from the same request before.
  std::string container = {};  // Empty for the only one that has cards.
  std::optional<int64_t> memory_mib = {};  // At least 1.
  std::optional<int64_t> compute = {};     // In percent, and 0 is unthrottled.

  bool operator==(const ResizeRequest&) const = default;
};

// People write these by hand, so the version and the id may be left out and numbers may be quoted,
// but an unknown key is an error.
ResizeRequest DecodeResizeRequest(std::string_view text);
std::string EncodeResizeRequest(const ResizeRequest& request);

// The id under which the status and the answer speak of a request: its token, if it has one, and a
// digest of its text. So a request that was edited is a new one, and a bad one can be refused once.
// Never throws.
std::string ResizeIdOf(std::string_view request_text);

// What a container has of one card.
struct CardAmounts {
  int64_t memory_mib = 0;
  int64_t compute = 0;

  bool operator==(const CardAmounts&) const = default;
};

using AmountsByCard = std::map<std::string, CardAmounts>;  // By UUID.

struct ResizeStatus {
  enum class State : uint8_t {
    kBooked,  // The pod is charged the larger of each amount, and the agent has yet to answer.
    kDone,
    kRefused,
  };

  std::string id;  // ResizeIdOf the request.
  State state = State::kBooked;
  std::string reason = {};  // Of a refusal.

  // Only a refusal may lack these. Both maps name all of the container's cards.
  std::string container = {};
  AmountsByCard target = {};
  AmountsByCard previous = {};

  bool operator==(const ResizeStatus&) const = default;
};

// "booked", "done" or "refused".
const char* ToString(ResizeStatus::State state);

// Passes over unknown keys.
ResizeStatus DecodeResizeStatus(std::string_view text);
std::string EncodeResizeStatus(const ResizeStatus& status);

struct ResizeAnswer {
  std::string id;           // The status's.
  bool applied = false;     // If not, the container has its previous amounts.
  std::string reason = {};  // Of a refusal.

  bool operator==(const ResizeAnswer&) const = default;
};

using ResizeAnswers = std::map<std::string, ResizeAnswer>;  // By the pod's UID.

// Passes over unknown keys. Empty text holds no answers.
ResizeAnswers DecodeResizeAnswers(std::string_view text);
std::string EncodeResizeAnswers(const ResizeAnswers& answers);

}  // namespace aliquot::kube
