#include "agent/kubelet/dra_server.h"

#include <mutex>

#include "agent/kubelet/listen.h"
#include "generated/dra_plugin.grpc.pb.h"
#include "generated/plugin_registration.grpc.pb.h"

namespace aliquot::agent::kubelet {

namespace drav1 = k8s::io::kubelet::pkg::apis::dra::v1;

class DraServer::Services final : public pluginregistration::Registration::Service,
                                  public drav1::DRAPlugin::Service {
 public:
  Services(const std::string& socket, std::string driver, DraHandlers handlers)
      : driver_(std::move(driver)), handlers_(std::move(handlers)) {
    grpc::ServerBuilder builder;
    builder.RegisterService(static_cast<pluginregistration::Registration::Service*>(this));
    builder.RegisterService(static_cast<drav1::DRAPlugin::Service*>(this));
    server_ = Listen(socket, builder);
  }

  ~Services() override { server_->Shutdown(std::chrono::system_clock::now() + kClosingGrace); }

  std::string problem() const {
    const std::lock_guard lock(mutex_);
    return problem_;
  }

 private:
  grpc::Status GetInfo(grpc::ServerContext*, const pluginregistration::Empty*,
                       pluginregistration::Info* info) override {
    info->set_type("DRAPlugin");
    info->set_name(driver_);
    info->add_services("v1.DRAPlugin");
    return grpc::Status::OK;
  }

  grpc::Status NotifyRegistrationStatus(grpc::ServerContext*,
                                        const pluginregistration::Verdict* verdict,
                                        pluginregistration::Empty*) override {
    {
      const std::lock_guard lock(mutex_);
      problem_ = verdict->accepted() ? "" : "the kubelet refused the driver: " + verdict->error();
    }
    handlers_.answered();
    return grpc::Status::OK;
  }

  grpc::Status NodePrepareResources(grpc::ServerContext*, const drav1::Claims* request,
                                    drav1::PrepareResponse* answer) override {
    ForEachClaim(*request, *answer, [&](const ClaimId& claim, auto& result) {
      for (const PreparedDevice& device : handlers_.prepare(claim)) {
        auto& entry = *result.add_devices();
        entry.add_requests(device.request);
        entry.set_pool(device.pool);
        entry.set_name(device.name);
        for (const std::string& name : device.cdi_devices) entry.add_cdi_devices(name);
      }
    });
    return grpc::Status::OK;
  }

  grpc::Status NodeUnprepareResources(grpc::ServerContext*, const drav1::Claims* request,
                                      drav1::UnprepareResponse* answer) override {
    ForEachClaim(*request, *answer,
                 [&](const ClaimId& claim, auto&) { handlers_.unprepare(claim); });
    return grpc::Status::OK;
  }

  template <typename Answer, typename Handle>
  static void ForEachClaim(const drav1::Claims& request, Answer& answer, const Handle& handle) {
    for (const auto& claim : request.claims()) {
      auto& result = (*answer.mutable_claims())[claim.uid()];
      result.Clear();
      try {
        handle({claim.name_space(), claim.name(), claim.uid()}, result);
      } catch (const std::exception& error) {
        result.set_error(error.what());
      }
    }
  }

  const std::string driver_;
  const DraHandlers handlers_;
  mutable std::mutex mutex_;
  std::string problem_ = "the kubelet has not accepted the driver yet";
  std::unique_ptr<grpc::Server> server_;
};

DraServer::DraServer(const std::string& socket, std::string driver, DraHandlers handlers)
    : services_(std::make_unique<Services>(socket, std::move(driver), std::move(handlers))) {}

DraServer::~DraServer() = default;

std::string DraServer::problem() const { return services_->problem(); }

}  // namespace aliquot::agent::kubelet
