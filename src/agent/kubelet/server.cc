#include "agent/kubelet/server.h"

#include <condition_variable>
#include <mutex>

#include "agent/kubelet/listen.h"
#include "generated/device_plugin.grpc.pb.h"

namespace aliquot::agent::kubelet {
namespace {

// gRPC's blocking interface tells of a client that has gone only when asked.
constexpr auto kHangUpCheck = std::chrono::milliseconds(250);

// A Choice lists every device that is free.
constexpr int kMaxRequestBytes = 16 << 20;

v1beta1::ListAndWatchResponse Encode(const std::vector<Device>& devices) {
  v1beta1::ListAndWatchResponse message;
  for (const Device& device : devices) {
    auto& entry = *message.add_devices();
    entry.set_id(device.id);
    entry.set_health(device.healthy ? "Healthy" : "Unhealthy");
    if (device.numa_node) entry.mutable_topology()->add_nodes()->set_id(*device.numa_node);
  }
  return message;
}

void Encode(const Additions& additions, v1beta1::AllocateResponse::Container& message) {
  message.mutable_variables()->insert(additions.variables.begin(), additions.variables.end());
  for (const Additions::Mount& mount : additions.mounts) {
    auto& entry = *message.add_mounts();
    entry.set_container_path(mount.container_path);
    entry.set_host_path(mount.host_path);
    entry.set_read_only(mount.read_only);
  }
  for (const Additions::DeviceNode& node : additions.devices) {
    auto& entry = *message.add_devices();
    entry.set_container_path(node.container_path);
    entry.set_host_path(node.host_path);
    entry.set_permissions("rw");
  }
  message.mutable_annotations()->insert(additions.annotations.begin(), additions.annotations.end());
  for (const std::string& name : additions.cdi_devices) message.add_cdi_devices()->set_name(name);
}

}  // namespace

class Server::Service final : public v1beta1::DevicePlugin::Service {
 public:
  Service(const std::string& socket, Handlers handlers, std::vector<Device> devices)
      : handlers_(std::move(handlers)), devices_(std::move(devices)) {
    grpc::ServerBuilder builder;
    server_ =
        Listen(socket, builder.SetMaxReceiveMessageSize(kMaxRequestBytes).RegisterService(this));
  }

  ~Service() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_all();
    server_->Shutdown(std::chrono::system_clock::now() + kClosingGrace);
  }

  void Offer(std::vector<Device> devices) {
    const std::lock_guard lock(mutex_);
    if (devices == devices_) return;
    devices_ = std::move(devices);
    ++version_;
    changed_.notify_all();
  }

  bool watched() const { return watches_ > 0; }

 private:
  grpc::Status GetDevicePluginOptions(grpc::ServerContext*, const v1beta1::Empty*,
                                      v1beta1::DevicePluginOptions* options) override {
    options->set_get_preferred_allocation_available(true);
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext* context, const v1beta1::Empty*,
                            grpc::ServerWriter<v1beta1::ListAndWatchResponse>* stream) override {
    uint64_t sent = 0;
    bool counted = false;
    while (const auto message = NextAfter(sent, *context)) {
      if (!stream->Write(*message)) break;
      if (!std::exchange(counted, true)) CountWatch(1);
    }
    if (counted) CountWatch(-1);
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(grpc::ServerContext*,
                                      const v1beta1::PreferredAllocationRequest* request,
                                      v1beta1::PreferredAllocationResponse* answer) override {
    for (const auto& asked : request->containers()) {
      const DeviceIds ids =
          handlers_.prefer({{asked.available().begin(), asked.available().end()},
                            {asked.must_include().begin(), asked.must_include().end()},
                            static_cast<size_t>(std::max(asked.size(), 0))});
      answer->add_containers()->mutable_ids()->Add(ids.begin(), ids.end());
    }
    return grpc::Status::OK;
  }

  grpc::Status Allocate(grpc::ServerContext*, const v1beta1::AllocateRequest* request,
                        v1beta1::AllocateResponse* answer) override {
    if (request->containers_size() != 1) {
      return {grpc::StatusCode::INVALID_ARGUMENT, "expected one container in each call"};
    }
    const auto& ids = request->containers(0).ids();
    try {
      Encode(handlers_.allocate({ids.begin(), ids.end()}), *answer->add_containers());
    } catch (const std::exception& error) {
      return {grpc::StatusCode::FAILED_PRECONDITION, error.what()};
    }
    return grpc::Status::OK;
  }

  // Waits for devices of another version than `sent`. None if the stream is to end.
  std::optional<v1beta1::ListAndWatchResponse> NextAfter(uint64_t& sent,
                                                         const grpc::ServerContext& context) {
    std::unique_lock lock(mutex_);
    while (!closing_ && !context.IsCancelled()) {
      if (std::exchange(sent, version_) != version_) return Encode(devices_);
      changed_.wait_for(lock, kHangUpCheck);
    }
    return std::nullopt;
  }

  void CountWatch(int more) {
    watches_ += more;
    handlers_.watch_changed();
  }

  const Handlers handlers_;
  std::atomic<int> watches_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Device> devices_;
  uint64_t version_ = 1;
  bool closing_ = false;

  std::unique_ptr<grpc::Server> server_;
};

Server::Server(const std::string& socket, Handlers handlers, std::vector<Device> devices)
    : service_(std::make_unique<Service>(socket, std::move(handlers), std::move(devices))) {}

Server::~Server() = default;

void Server::Offer(std::vector<Device> devices) { service_->Offer(std::move(devices)); }

bool Server::watched() const { return service_->watched(); }

}  // namespace aliquot::agent::kubelet
