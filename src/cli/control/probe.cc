#include "cli/control/probe.h"

#include <fmt/core.h>

#include "cli/control/checks.h"
#include "cli/control/options.h"
#include "cli/control/self.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "cli/install.h"
#include "cli/quantities.h"
#include "core/size.h"
#include "program/environment.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

using namespace cuda;

constexpr const char* kLookForRivals =
    "run `ALIQUOT_LOG=debug aliquot doctor`, and see that no other preload or wrapper stands "
    "between programs and libcuda.so.1";

constexpr const char* kWaitForRoom = "try again when `aliquot ps` shows a GiB free";

// This process as its neighbours see it.
struct Self {
  tenant::Record record;
  uint64_t limit = 0;  // The least of its grants', or 0.
};

std::optional<Self> FindSelf(const Path& runtime) {
  const std::vector<MappedFile> mapped = WritablyMappedFiles(getpid());
  std::optional<Self> self;
  for (const auto& [name, tenant] : TakeCensus(runtime).tenants) {
    for (const SeenRecord& seen : tenant.records) {
      if (std::ranges::none_of(mapped, [&](const auto& file) { return file.SameAs(seen.file); })) {
        continue;
      }
      if (!self) self = Self{seen.record};
      const CardGrant* card = tenant.grant.Find(seen.record.card);
      if (card == nullptr || card->memory_bytes == 0) continue;
      self->limit = std::min(card->memory_bytes, self->limit != 0 ? self->limit : kMaxSize);
    }
  }
  return self;
}

CUdevice FindDevice(Machine& machine, const Uuid& card) {
  const driver::CudaApi& api = machine.cuda();
  CUdevice device = 0;
  for (int ordinal = 0; api.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    CUuuid uuid{};
    api.cuDeviceGetUuid(&uuid, device);
    if (std::bit_cast<Uuid>(uuid) == card) return device;
  }
  throw Error(fmt::format("CUDA does not show the card {}", card.ToText().view()));
}

void CheckIdentity(const tenant::Record& record, Findings& findings) {
  const auto tier = static_cast<identity::Tier>(record.identity_tier);
  if (tier != identity::Tier::kUnknown) {
    return findings.Pass("identity", fmt::format("{}: the driver knows process {} as {}",
                                                 ToString(tier), record.pid, record.driver_pid));
  }
  findings.Warn("identity",
                "unknown: limits hold, but the memory of contexts and modules is only estimated",
                "run aliquot-agent on the host for its broker, or mount the host's /proc and name "
                "it in LIBVGPU_HOST_PROCFS");
}

void CheckLimit(Machine& machine, CUdevice device, uint64_t limit, Findings& findings) {
  const driver::CudaApi& api = machine.cuda();
  if (limit == 0) {
    return findings.Warn("limit", "this tenant has no memory limit to try",
                         "run `aliquot doctor` outside it, or give it one with `aliquot set`");
  }
  size_t total = 0;
  machine.Require(api.cuDeviceTotalMem_v2(&total, device), "get the card's size");
  if (total > limit) {
    throw Error(fmt::format("under a grant of {} CUDA shows {}", SizeText(limit), SizeText(total)));
  }
  CUdeviceptr buffer = 0;
  // On top of the context, this is more than the grant.
  const CUresult beyond = api.cuMemAlloc_v2(&buffer, limit);
  if (beyond == CUDA_SUCCESS) api.cuMemFree_v2(buffer);
  if (beyond != CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error(fmt::format("a request past the grant of {} was not refused as out of memory",
                            SizeText(limit)));
  }
  const CUresult within = api.cuMemAlloc_v2(&buffer, 2 * kMiB);
  size_t free = 0;
  if (within == CUDA_ERROR_OUT_OF_MEMORY && api.cuMemGetInfo_v2(&free, &total) == CUDA_SUCCESS &&
      free < 2 * kMiB) {
    return findings.Warn("limit", "only refusals were tried: no memory is free", kWaitForRoom);
  }
  machine.Require(within, "allocate 2 MiB within the grant");
  api.cuMemFree_v2(buffer);
  findings.Pass("limit",
                fmt::format("under a grant of {}, CUDA shows {}, refuses more and allows less",
                            SizeText(limit), SizeText(total)));
}

void TryCard(Machine& machine, const Uuid& card, Findings& findings) try {
  const CUdevice device = FindDevice(machine, card);
  CUcontext context = nullptr;
  const CUresult created = machine.cuda().cuDevicePrimaryCtxRetain(&context, device);
  if (created == CUDA_ERROR_OUT_OF_MEMORY) {
    return findings.Warn("limit", "not tried: there is no room for a CUDA context", kWaitForRoom);
  }
  machine.Require(created, "create a context");
  machine.Require(machine.cuda().cuCtxSetCurrent(context), "use the context");
  const std::optional<Self> self = FindSelf(machine.runtime());
  if (!self) throw Error("a process with a context did not appear on its tenant's board");
  CheckLimit(machine, device, self->limit, findings);
  CheckIdentity(self->record, findings);
} catch (const Error& error) {
  findings.Fail("limit", error.what(), kLookForRivals);
}

}  // namespace

bool IsProbe() { return !Variable(kProbeVariable).empty(); }

int RunProbe(Machine& machine) {
  Findings findings;
  if (const std::string library = LoadedLibrary(); library.empty()) {
    findings.Fail("library", "the loader did not preload " + LibraryFile(),
                  "its own message, on stderr, has the cause; `make build` builds it afresh");
  } else {
    findings.Pass("library", library + " loads");
    if (const auto card = Uuid::Parse(Variable(kProbeVariable))) TryCard(machine, *card, findings);
  }
  for (const Finding& finding : findings.all()) {
    Print(fmt::format("{1}{0}{2}{0}{3}{0}{4}\n", kProbeSeparator, ToString(finding.verdict),
                      finding.check, Printable(finding.detail), finding.remedy));
  }
  close(STDOUT_FILENO);
  while (getchar() != EOF) {
  }
  return 0;
}

}  // namespace aliquot::cli::control
