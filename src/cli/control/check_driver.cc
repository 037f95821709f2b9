#include <fmt/core.h>

#include "cli/control/checks.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "cli/run/outer.h"

namespace aliquot::cli::control {
namespace {

using namespace cuda;

constexpr int kOldestCuda = 11030;

constexpr const char* kInstallDriver =
    "install NVIDIA's driver and see that nvidia-smi works; a container needs NVIDIA's container "
    "toolkit and the capabilities compute and utility";

constexpr const char* kLookForXid =
    "look for an Xid in the host's dmesg; the card may need a reset or a reboot";

// In a tenant, NVML does not list a card that was lost before this process began.
void CheckGrantedCards(Machine& machine, const std::vector<Card>& cards, Findings& findings) try {
  const std::optional<Outer> outer = FindOuter(machine);
  if (!outer) return;
  for (const CardGrant& granted : outer->grant.cards()) {
    if (std::ranges::count(cards, granted.uuid, &Card::uuid) > 0) continue;
    findings.Fail("card", fmt::format("{} is granted, but missing", granted.uuid.ToText().c_str()),
                  kLookForXid);
  }
} catch (const Error& error) {
  findings.Fail("grant", error.what(), "run `aliquot doctor NAME` from outside the tenant");
}

std::vector<Card> CheckNvml(Machine& machine, Findings& findings) try {
  char version[nvml::kUuidBufferSize] = "of unknown version";
  machine.nvml().nvmlSystemGetDriverVersion(version, sizeof version);
  auto [cards, failures] = machine.ListCards();
  findings.Pass("nvml",
                fmt::format("{}driver {}", machine.simulated() ? "simulated " : "", version));
  for (const std::string& failure : failures) {
    findings.Fail("card", failure, kLookForXid);
  }
  CheckGrantedCards(machine, cards, findings);
  if (cards.empty() && failures.empty()) {
    findings.Fail("card", "NVML shows no card",
                  "see that /dev/nvidia* can be opened, and that nvidia-smi lists the cards");
  }
  for (const Card& card : cards) {
    const std::string title = fmt::format("GPU {}, {}", card.index, card.name);
    if (card.has_mig) {
      findings.Warn("card", title + ", is split into MIG devices, which `aliquot run` cannot grant",
                    fmt::format("to share it by grants, run nvidia-smi -i {} -mig 0", card.index));
    } else {
      findings.Pass("card", fmt::format("{}, {} of {} free", title, SizeText(card.free_bytes),
                                        SizeText(card.total_bytes)));
    }
  }
  std::erase_if(cards, [](const Card& card) { return card.has_mig; });
  return cards;
} catch (const Error& error) {
  findings.Fail("nvml", error.what(), kInstallDriver);
  return {};
}

void CheckFeature(const driver::CudaApi& api, CUdevice_attribute attribute, const char* check,
                  Findings& findings) {
  int count = 0;
  int having = 0;
  api.cuDeviceGetCount(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    int supported = 0;
    having += static_cast<int>(
        api.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS &&
        api.cuDeviceGetAttribute(&supported, attribute, device) == CUDA_SUCCESS && supported != 0);
  }
  if (having == count) return findings.Pass(check, "supported");
  findings.Warn(check, fmt::format("supported on only {} of {} cards", having, count),
                "limits hold without it, but programs that need it take a newer driver or card");
}

bool CheckCuda(Machine& machine, Findings& findings) try {
  unsetenv("CUDA_VISIBLE_DEVICES");  // The machine is checked, not this shell's choice of cards.
  const driver::CudaApi& api = machine.cuda();
  int version = 0;
  machine.Require(api.cuDriverGetVersion(&version), "get the version of CUDA");
  const std::string title = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version < kOldestCuda) {
    findings.Fail("cuda", title + " is older than 11.3", "install driver 465 or later");
    return false;
  }
  findings.Pass("cuda", title);
  CheckFeature(api, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "pools", findings);
  CheckFeature(api, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "virtual-memory",
               findings);
  return true;
} catch (const Error& error) {
  findings.Fail("cuda", error.what(), kInstallDriver);
  return false;
}

}  // namespace

std::vector<Card> CheckDriver(Machine& machine, Findings& findings) {
  std::vector<Card> cards = CheckNvml(machine, findings);
  if (!CheckCuda(machine, findings)) cards.clear();
  return cards;
}

}  // namespace aliquot::cli::control
