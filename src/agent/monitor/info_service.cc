#include "agent/monitor/info_service.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "agent/log.h"
#include "generated/noderpc.grpc.pb.h"

namespace aliquot::agent::monitor {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr int kInitializedFlag = 19920718;
constexpr int kLargestRequest = 4096;
constexpr int kMostThreads = 16;
enum ProcessStatus : int32_t { kRunning = 1, kPaused = 2 };

std::string UidOf(const census::TenantUse& tenant) {
  return tenant.pod ? tenant.pod->uid.c_str() : tenant.name;
}

bool IsWanted(const census::TenantUse& tenant, const std::string& wanted) {
  return wanted.empty() || wanted == UidOf(tenant) ||
         (tenant.pod && wanted == UidOf(tenant) + '_' + tenant.pod->container.c_str());
}

void Describe(const TenantReport& report, pluginrpc::sharedRegionT& region) {
  region.set_initializedflag(kInitializedFlag);
  std::map<uint32_t, std::vector<uint64_t>> held;
  for (size_t index = 0; index < report.slices.size(); ++index) {
    const census::SliceUse& slice = report.slices[index].now;
    region.add_limit(slice.grant.memory_bytes);
    region.add_sm_limit(static_cast<uint64_t>(slice.grant.compute));
    for (const census::ProcessUse& process : slice.processes) {
      held[process.pid].resize(report.slices.size());
      held[process.pid][index] += process.use.memory();
    }
  }
  for (const auto& [pid, by_card] : held) {
    pluginrpc::shrregProcSlotT& slot = *region.add_procs();
    slot.set_pid(static_cast<int32_t>(pid));
    slot.set_status(report.tenant.state == RunState::kRunning ? kRunning : kPaused);
    for (const uint64_t bytes : by_card) slot.add_used(bytes);
  }
}

// gRPC replaces any socket that it finds, and says why it failed only in its own log.
Status PrepareSocket(const std::string& path) {
  sockaddr_un address = {AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    return Status::Error("the path of a socket must have 1 to %zu bytes: \"%.*s\"",
                         sizeof address.sun_path - 1, Width(path), path.c_str());
  }
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  struct stat found {};
  if (lstat(path.c_str(), &found) != 0) return {};
  if (!S_ISSOCK(found.st_mode)) return Status::Error("%s is not a socket", path.c_str());
  std::ranges::copy(path, address.sun_path);
  const tenant::Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    return Status::Error("another program already serves %s", path.c_str());
  }
  return {};
}

}  // namespace

class InfoService::Server final : public pluginrpc::NodeVGPUInfo::Service {
 public:
  explicit Server(Observer& observer) : observer_(observer) {}

  ~Server() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  }

  // The TCP port, 1 for a socket, or 0 if it cannot listen.
  int Listen(const std::string& address) {
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
        .SetMaxReceiveMessageSize(kLargestRequest)
        .SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads))
        .AddListeningPort(address, grpc::InsecureServerCredentials(), &port)
        .RegisterService(this);
    server_ = builder.BuildAndStart();
    return server_ ? port : 0;
  }

  grpc::Status GetNodeVGPU(grpc::ServerContext* /*context*/,
                           const pluginrpc::GetNodeVGPURequest* request,
                           pluginrpc::GetNodeVGPUReply* reply) override {
    const std::shared_ptr<const Report> report = observer_.Look();
    reply->set_nodeid(report->node);
    for (const TenantReport& each : report->tenants) {
      if (!each.tenant.damage.empty() || !IsWanted(each.tenant, request->ctruuid())) continue;
      pluginrpc::podusage& usage = *reply->add_nodevgpuinfo();
      usage.set_poduuid(UidOf(each.tenant));
      Describe(each, *usage.mutable_podvgpuinfo());
    }
    return grpc::Status::OK;
  }

 private:
  Observer& observer_;
  std::unique_ptr<grpc::Server> server_;
};

InfoService::InfoService(Observer& observer) : server_(std::make_unique<Server>(observer)) {}
InfoService::~InfoService() = default;

Status InfoService::Listen(const std::string& address) {
  const auto cannot = [&] {
    return Status::Error("cannot serve NodeVGPUInfo at %s", address.c_str());
  };
  if (address.starts_with(kUnix)) {
    const std::string path = address.substr(kUnix.size());
    ALIQUOT_RETURN_IF_ERROR(PrepareSocket(path));
    if (server_->Listen(address) == 0 || chmod(path.c_str(), 0600) != 0) return cannot();
    Log("NodeVGPUInfo is served at " + address);
    return {};
  }
  const size_t colon = address.rfind(':');
  const auto wanted = colon != std::string::npos ? ParseInteger(address.substr(colon + 1)) : -1;
  if (!wanted || *wanted < 0 || *wanted > UINT16_MAX) {
    return Status::Error("--info-bind-address \"%s\": expected unix:PATH or HOST:PORT",
                         address.c_str());
  }
  const int port = server_->Listen(colon == 0 ? "[::]" + address : address);
  if (port == 0) return cannot();
  Log("NodeVGPUInfo is served on port " + std::to_string(port));
  return {};
}

}  // namespace aliquot::agent::monitor
