// Keeps the plugin registered with the kubelet, whenever it has cards and the resource to itself.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/kubelet/client.h"
#include "agent/kubelet/server.h"
#include "agent/plugin/options.h"
#include "tenant/files.h"

namespace aliquot::agent::plugin {

// For one thread.
class Registration {
 public:
  struct State {
    std::string waiting_for;  // Empty while the kubelet follows the plugin's devices.
    bool clash = false;       // What it waits for is the end of another plugin.

    bool operator==(const State&) const = default;
  };

  // `options` must outlive it.
  Registration(const Options& options, std::string resource, kubelet::Handlers handlers);

  // Does what is due. Call it when the cards change, when the handlers' watch_changed is called,
  // when fd() is readable, and every second.
  State Advance(const cards::Snapshot& cards);

  int fd() const { return new_files_.get(); }

 private:
  bool IsSocketOurs() const;
  void Offer(const cards::Snapshot& cards);
  void Register();

  const Options& options_;
  const std::string resource_;
  const kubelet::Handlers handlers_;
  const kubelet::Paths paths_;
  const std::string endpoint_;
  tenant::Fd new_files_;

  std::optional<std::vector<cards::Card>> offered_cards_;
  std::vector<kubelet::Device> replicas_;
  std::optional<kubelet::Server> server_;
  tenant::FileId socket_id_;
  bool displaced_ = false;  // Another plugin may have registered since we did.
  Nanos not_before_ = 0;    // For the next registration.
};

}  // namespace aliquot::agent::plugin
