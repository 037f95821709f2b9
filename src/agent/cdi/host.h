// The host's files: looked for where this process sees them, and named as the host does.
#pragma once

#include <stdexcept>

#include "agent/cards/root.h"
#include "agent/cdi/options.h"
#include "agent/cdi/spec.h"

namespace aliquot::agent::cdi {

// The message names what the host lacks, and completes "waiting for".
struct Missing : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A folder of the host that is a root to the links in it.
class Tree : public cards::Root {
 public:
  Tree(const std::string& on_host, const std::string& inside) : Root(inside), name_(on_host) {}

  const std::string& name() const { return name_; }

  // The host's own path, without links, for a path of the tree. None if it does not exist.
  std::optional<std::string> OnHost(const std::string& path) const;

 private:
  std::string name_;
};

struct Host {
  explicit Host(const Options& options);

  // What matches under the dev root, or else in the host's own /dev. A driver container makes only
  // the driver's nodes, and a root that is a plain folder has none.
  Paths Nodes(const std::string& pattern) const;

  // The same, but throws Missing if there is none.
  Paths RequiredNodes(const std::string& pattern, const std::string& advice) const;

  Tree whole;
  Tree driver;
  Tree dev;
};

}  // namespace aliquot::agent::cdi
