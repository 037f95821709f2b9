#include "agent/kubelet/client.h"

#include <grpcpp/create_channel.h>

#include <filesystem>
#include <fstream>

#include "generated/device_plugin.grpc.pb.h"
#include "generated/pod_resources.grpc.pb.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::agent::kubelet {
namespace {

constexpr auto kTimeout = std::chrono::seconds(10);
constexpr int kMaxAnswerBytes = 64 << 20;

// A connection for one call. A kept one would sit out gRPC's backoff after a kubelet's restart.
template <typename Service, typename Call>
void CallOnce(const std::string& socket, const Call& call) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(kMaxAnswerBytes);
  const auto stub = Service::NewStub(
      grpc::CreateCustomChannel("unix:" + socket, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kTimeout);
  const grpc::Status status = call(*stub, context);
  if (status.ok()) return;
  const bool absent = status.error_code() == grpc::StatusCode::UNAVAILABLE;
  throw std::runtime_error(absent
                               ? "no kubelet answers at " + socket
                               : "the kubelet at " + socket + " said: " + status.error_message());
}

}  // namespace

Paths::Paths(const std::string& kubelet_dir, const std::string& socket)
    : registration(socket.empty() ? kubelet_dir + "/device-plugins/kubelet.sock" : socket),
      plugins(std::filesystem::path(registration).parent_path()),
      checkpoint(plugins + "/kubelet_internal_checkpoint"),
      pod_resources(kubelet_dir + "/pod-resources/kubelet.sock") {}

void Register(const Paths& paths, const std::string& endpoint, const std::string& resource) {
  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(endpoint);
  request.set_resource_name(resource);
  request.mutable_options()->set_get_preferred_allocation_available(true);
  v1beta1::Empty answer;
  CallOnce<v1beta1::Registration>(paths.registration, [&](auto& stub, auto& context) {
    return stub.Register(&context, request, &answer);
  });
}

std::vector<ListedPod> ListPods(const Paths& paths, const std::string& resource) {
  v1::ListResponse answer;
  CallOnce<v1::PodResourcesLister>(paths.pod_resources, [&](auto& stub, auto& context) {
    return stub.List(&context, {}, &answer);
  });
  std::vector<ListedPod> pods;
  for (const auto& pod : answer.pods()) {
    pods.push_back({pod.name_space(), pod.name(), {}});
    for (const auto& container : pod.containers()) {
      for (const auto& devices : container.devices()) {
        if (devices.resource_name() == resource && !devices.ids().empty()) {
          pods.back().served.insert(container.name());
        }
      }
    }
  }
  return pods;
}

Checkpoint ReadCheckpoint(const Paths& paths, const std::string& resource) {
  std::ifstream file(paths.checkpoint);
  if (!file && errno == ENOENT) return {};
  if (!file) throw std::system_error(errno, std::generic_category(), paths.checkpoint);
  Checkpoint checkpoint;
  try {
    const auto documents = kube::ParseJson(std::string(std::istreambuf_iterator(file), {}));
    if (documents.size() != 1) throw kube::BadInput(0, "must hold one document");
    const kube::Field data = kube::Field(documents.front())["Data"];
    if (!data.present()) data.Fail("is missing");
    for (const kube::Field& entry : data["PodDeviceEntries"].Items()) {
      if (entry["ResourceName"].RequiredName() != resource) continue;
      checkpoint.emplace(entry["PodUID"].RequiredName(), entry["ContainerName"].RequiredName());
    }
  } catch (const kube::BadInput& error) {
    throw std::runtime_error("cannot read " + paths.checkpoint + ": " + error.what());
  }
  return checkpoint;
}

}  // namespace aliquot::agent::kubelet
