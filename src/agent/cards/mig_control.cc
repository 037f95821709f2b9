#include "agent/cards/mig_control.h"

#include <future>

#include "agent/cards/mig_card.h"

namespace aliquot::agent::cards {

template <typename Work>
auto MigControl::Call(Work work, bool resets) const {
  constexpr std::chrono::seconds kMigPatience(20);
  using Result = std::invoke_result_t<Work, const MigCard&>;
  const auto task = std::make_shared<std::packaged_task<Result(const Nvml*)>>(
      [work = std::move(work), uuid = uuid_](const Nvml* nvml) {
        if (nvml == nullptr) throw std::runtime_error("the agent does not have the driver open");
        return work(MigCard(*nvml, uuid));
      });
  std::future<Result> result = task->get_future();
  const auto job =
      std::make_shared<DriverJob>(DriverJob{[task](const Nvml* nvml) { (*task)(nvml); }, resets});
  watcher_.Post(job);
  if (result.wait_for(kMigPatience) != std::future_status::ready) {
    throw std::runtime_error("the driver has not answered");
  }
  return result.get();
}

std::vector<GpuInstance> MigControl::Instances() const {
  return Call([](const MigCard& card) { return card.Read().instances; });
}

MigDevice MigControl::Create(const placement::Instance& place) const {
  return Call([place](const MigCard& card) { return card.Create(place); });
}

bool MigControl::Destroy(const GpuInstance& instance) const {
  return Call([id = instance.id](const MigCard& card) { return card.Destroy(id); });
}

bool MigControl::HasProcesses() const {
  return Call([](const MigCard& card) { return card.HasProcesses(); });
}

void MigControl::SetMode(bool mig) const {
  Call([mig](const MigCard& card) { card.SetMode(mig); }, true);
}

}  // namespace aliquot::agent::cards
