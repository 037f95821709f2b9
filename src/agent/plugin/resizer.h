// Carries out the resizes that a scheduler has booked, and answers on the node (docs/resizing.md).
//
// A container's record tells whether a resize was applied, so an agent that is killed at any step
// takes it up again. A refusal is taken over from the node's annotation and never tried again,
// since a scheduler may be giving the room back at that moment.
#pragma once

#include <thread>

#include "agent/cards/publisher.h"
#include "agent/plugin/allocator.h"

namespace aliquot::agent::plugin {

// Works on a thread of its own, for as long as it lives.
class Resizer {
 public:
  Resizer(const Node& node, store::Store& store, Allocator& allocator, cards::Publisher& publisher);

 private:
  void Loop(const std::stop_token& stop);
  kube::ResizeAnswers EarlierRefusals(const std::stop_token& stop) const;

  // Whether the answers are to exactly the resizes that the watch knows of.
  bool IsUpToDate() const;
  void AnswerAll(const std::stop_token& stop);

  // None if it is too early to tell.
  std::optional<kube::ResizeAnswer> Answer(const NodePod& pod, const Sighting& sighting);

  // False if it is too early. Throws std::runtime_error with the reason of a refusal.
  bool Apply(const NodePod& pod, const Sighting& sighting);

  // Logs a problem once, for as long as there is unfinished work.
  void Report(const std::string& problem);

  const Node node_;
  store::Store& store_;
  Allocator& allocator_;
  cards::Publisher& publisher_;
  kube::ResizeAnswers answers_;
  std::set<std::string> reported_;
  std::jthread thread_;
};

}  // namespace aliquot::agent::plugin
