// The objects of all the files, and the pods that they amount to.
#pragma once

#include <tuple>

#include "cli/plan/source.h"
#include "kube/objects.h"
#include "scheduler/admission/options.h"

namespace aliquot::cli::plan {

inline constexpr int64_t kMaxPods = 150'000;  // Kubernetes' own limit for a cluster.
inline constexpr int64_t kMaxContainers = 1'000'000;

// Pods that differ only in name.
struct PodGroup {
  const placement::Pod* pod = nullptr;
  std::vector<std::string> names;
  std::string refusal = {};  // The webhook's, if they are to be placed on our own cards.
};

// An object that comes again replaces the earlier one, as `kubectl apply` would.
class Manifests {
 public:
  Manifests(admission::Options options, std::string default_namespace)
      : options_(std::move(options)), default_namespace_(std::move(default_namespace)) {}

  // Throws an Error that names the file, line, object and field. Warns of what it passes over.
  void Add(const Source& source);

  bool empty() const { return nodes_.empty() && stocks_.empty() && workloads_.empty(); }
  const std::map<std::string, kube::Node>& nodes() const { return nodes_; }
  const vendors::Catalog& others() const { return others_; }

  // What the files say of one kind of card.
  struct Stock {
    std::map<std::string, placement::Inventory> nodes;
    std::vector<placement::Quota> quotas;
  };
  const std::map<std::string, Stock>& stocks() const { return stocks_; }  // By the vendor's word.

  // In the order of the files. Pods that are there already count among their owner's replicas.
  // Throws an Error past kMaxPods or kMaxContainers.
  std::vector<PodGroup> Pods() const;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // Kind, namespace, name.

  struct Workload {
    Key key;
    Key owner;
    placement::Pod pod;
    int64_t replicas = 1;
    std::string origin;
    std::string refusal = {};
  };

  void AddObject(const Source& source, const kube::Field& object, const std::string& listed_kind);
  std::vector<std::string> AddNode(const kube::Field& object);
  std::vector<std::string> AddQuota(const kube::Field& object);
  std::vector<std::string> AddWorkload(const std::string& kind, const kube::Field& object,
                                       std::string origin);

  const admission::Options options_;
  const placement::Vendor vendor_ = options_.placement.vendor;
  const vendors::Catalog others_ = options_.vendors;
  std::string default_namespace_;
  std::map<std::string, kube::Node> nodes_;
  std::map<std::string, Stock> stocks_;
  std::vector<Workload> workloads_;
  std::map<Key, size_t> positions_;  // In workloads_.
};

}  // namespace aliquot::cli::plan
