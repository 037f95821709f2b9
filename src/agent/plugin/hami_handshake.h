// HAMi's scheduler locks a node when it binds a pod there, and waits for the plugin to unlock it.
#pragma once

#include "agent/plugin/node_pod.h"
#include "kube/api/client.h"

namespace aliquot::agent::plugin {

// Tells HAMi's scheduler how the pod's allocation ended, if that is who bound it. A failure is only
// logged: the lock then expires by itself.
void FinishHamiHandshake(kube::api::Client& client, const NodePod& pod, bool succeeded);

}  // namespace aliquot::agent::plugin
