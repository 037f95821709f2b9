// What the library, the command and the agent read on a node.
#include "agent/store/claim.h"
#include "cli/control/holdings.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "core/size.h"
#include "fuzz/check.h"
#include "identity/broker_protocol.h"
#include "identity/host_procfs.h"
#include "parking/standing.h"
#include "tenant/environment.h"
#include "tenant/ledger.h"
#include "tenant/pod_tag.h"

namespace aliquot::fuzz {
namespace {

constexpr const char* kCard = "GPU-47b32c6a-0000-4000-8000-e1399b6f2d46";

template <typename Plain>
std::string BytesOf(const Plain& plain) {
  return {reinterpret_cast<const char*>(&plain), sizeof plain};
}

tenant::Folder ScratchTenant() { return {Path(ScratchFolder()), "."}; }

bool CheckSizes(std::string_view input) {
  const auto size = ParseSize(input);
  const auto hamis = ParseHamiSize(input);
  for (const auto& bytes : {size, hamis}) {
    if (!bytes) continue;
    REQUIRE(*bytes <= kMaxSize);
    REQUIRE(ParseSize(std::to_string(*bytes), 1) == bytes);
    const uint64_t shown = ParseSize(FormatSize(*bytes).view()).value();
    REQUIRE(std::max(shown, *bytes) - std::min(shown, *bytes) <= *bytes / 19);
  }
  const auto memory = Unless<cli::Error>([&] { return cli::ParseMemory(input); });
  REQUIRE(!memory || (memory->Of(kGiB) > 0 && memory->percent <= 100));
  const auto compute = Unless<cli::Error>([&] { return cli::ParseCompute(input); });
  REQUIRE(!compute || (*compute >= 0 && *compute <= 100));

  const auto quantity = placement::ParseQuantity(input);
  if (quantity) {
    REQUIRE(placement::ParseQuantity(std::to_string(quantity->value))->value == quantity->value);
    REQUIRE(quantity->value < 0 || ToMiB(*quantity, 256) <= placement::kMaxAmount);
  }
  // The two parsers share no code, and round in opposite directions.
  if (size && quantity && quantity->binary) {
    REQUIRE(static_cast<uint64_t>(quantity->value) == *size + (quantity->whole ? 0 : 1));
  }
  return size || hamis || memory || quantity;
}

bool CheckGrant(std::string_view input) {
  Grant grant;
  GrantPaths paths;
  if (!ParseGrant(input, grant, nullptr).ok()) return false;
  GrantPaths* wanted = ParseGrant(input, grant, &paths).ok() ? &paths : nullptr;
  REQUIRE(IsValidTenantName(grant.name.view()) && std::abs(grant.priority) <= kMaxPriority);
  for (const CardGrant& card : grant.cards()) {
    REQUIRE(card.memory_bytes <= kMaxSize && card.compute >= 0 && card.compute <= 100);
  }
  const GrantText text = FormatGrant(grant, wanted);
  const GrantPaths first = paths;
  REQUIRE(ParseGrant(text.view(), grant, wanted).ok());
  REQUIRE(FormatGrant(grant, wanted) == text && paths == first);
  REQUIRE(
      !ParseGrant(text.view().substr(0, input.size() % (text.view().size() - 1)), grant, nullptr)
           .ok());
  return true;
}

// The input is an override file, and each of its lines is also tried as a variable.
bool CheckVariables(std::string_view input) {
  const auto check = [](std::string_view overrides, const char* variable) {
    const char* environment[] = {variable, nullptr};
    tenant::EnvironmentLimits limits;
    if (!ParseEnvironmentLimits(overrides, environment, limits).ok()) return false;
    for (size_t index = 0; index <= kMaxCards; ++index) {
      const auto card = limits.ForCard(index);
      REQUIRE(card.memory_bytes <= kMaxSize && card.compute >= 0 && card.compute < 100);
    }
    REQUIRE(std::abs(limits.priority.value_or(0)) <= kMaxPriority);
    return true;
  };
  for (std::string_view rest = input; !rest.empty();)
    check("", std::string(TakeLine(rest)).c_str());
  return check(input, "CUDA_DEVICE_MEMORY_LIMIT=1g");
}

bool CheckLedger(std::string_view input) {
  using tenant::Ledger;
  const Path path(Save("ledger", input));
  if (input.size() > sizeof(tenant::LedgerDescription)) {
    REQUIRE(truncate(path.c_str(), static_cast<off_t>(tenant::LedgerDescription().FileSize())) ==
            0);
  }
  std::array<tenant::LedgerCard, 2> cards;
  Ledger::Threads threads;
  const bool seen = Ledger::Peek(path, cards).ok();
  REQUIRE(Ledger::PeekThreads(path, threads).ok() == seen && !threads.calling);
  Ledger ledger;
  REQUIRE(ledger.Join(path).ok() == seen);
  if (!seen) return false;
  const auto card = ledger.FindOrAddCard(Uuid::Parse(kCard).value());
  if (!card) return true;
  if (ledger.Admit(*card, kMiB, kGiB)) REQUIRE(ledger.Total(*card) <= kGiB);
  // Whatever the file said, nobody else is alive.
  ledger.SetHeld(*card, 0);
  ledger.Reap(*card);
  REQUIRE(ledger.Admit(*card, kGiB, kGiB) && !ledger.Admit(*card, 1, kGiB));
  return true;
}

// A small table, so that a mutation of a few hundred bytes reaches its slots.
std::string SmallLedger() {
  const tenant::LedgerDescription description{.card_capacity = 1,
                                              .slot_capacity = 4,
                                              .slots_offset = 256,
                                              .slot_stride = 24,
                                              .held_offset = 16};
  std::string bytes = BytesOf(description) + BytesOf(std::array<uint32_t, 2>{0, 2});
  bytes.resize(description.slots_offset);
  return bytes + BytesOf(std::array<uint64_t, 6>{1, 0, kMiB, 1, 0, kGiB});
}

bool CheckBoardRecord(std::string_view input) {
  const auto read = [](std::string_view bytes) {
    return ReadRecord(tenant::OpenRegular(Path(Save("record", bytes)), O_RDONLY));
  };
  const auto record = read(input);
  if (!record) return false;
  REQUIRE(record->TotalHeld() <= kMaxSize && record->wanted + record->taking <= 2 * kMaxSize);
  REQUIRE(record->card_time + record->borrowed_time + record->waiting_time >= 0);
  REQUIRE(record->inner_name[0] == '\0' || IsValidTenantName(record->inner_name.data()));
  REQUIRE(BytesOf(read(BytesOf(*record)).value()) == BytesOf(*record));
  return true;
}

bool CheckStanding(std::string_view input) {
  Save("warden", input);
  const auto standing = parking::ReadLastStanding(ScratchTenant());
  if (!standing) return false;
  REQUIRE(standing->whereabouts <= parking::Whereabouts::kReturning);
  REQUIRE(standing->woke_at + standing->min_residency <= Now() + parking::kLongestMinResidency);
  REQUIRE(standing->ObstacleAt(0).size() < standing->obstacle.size());
  for (const parking::Need& need : standing->needs)
    REQUIRE(std::max(need.bytes, need.margin) <= kMaxSize);
  return true;
}

bool CheckSwapNote(std::string_view input) {
  std::vector<cli::control::Holding> holdings;
  MergeSwapNote(input, holdings);
  for (const auto& holding : holdings) {
    REQUIRE(RoomToRestore(holding) >= holding.bytes && RoomToRestore(holding) <= 2 * kMaxSize);
  }
  std::vector<cli::control::Holding> again;
  MergeSwapNote(FormatSwapNote(holdings), again);
  REQUIRE(FormatSwapNote(again) == FormatSwapNote(holdings));
  return !holdings.empty();
}

bool CheckPodTag(std::string_view input) {
  tenant::PodTag tag;
  tenant::PodTag again;
  Save("pod", input);
  if (!ReadPodTag(ScratchTenant(), tag).ok()) return false;
  Save("pod", FormatPodTag(tag).view());
  REQUIRE(ReadPodTag(ScratchTenant(), again).ok() && again == tag);
  return true;
}

bool CheckAgentsRecords(std::string_view input) {
  using namespace agent::store;
  const auto record = Unless<kube::BadInput>([&] { return DecodeRecord(input); });
  const auto claim = Unless<kube::BadInput>([&] { return DecodeClaim(input); });
  REQUIRE(!claim || DecodeClaim(EncodeClaim(*claim)) == *claim);
  if (!record) return claim.has_value();
  REQUIRE(DecodeRecord(EncodeRecord(*record)) == *record);
  if (const auto grant = Unless<std::runtime_error>([&] { return GrantOf(*record); })) {
    REQUIRE(CheckGrant(FormatGrant(*grant, nullptr).view()));
    for (const CardGrant& card : grant->cards()) REQUIRE(card.memory_bytes > 0);  // 0 is no limit.
  }
  return true;
}

// "@" stands for this process's PID.
bool CheckProcessStatus(std::string_view input) {
  std::string status = "\n";
  for (const char letter : input)
    status += letter == '@' ? std::to_string(getpid()) : std::string(1, letter);
  Save("self/status", status);
  const auto pid = identity::ReadHostPid(Path(ScratchFolder()));
  if (!pid) return false;
  REQUIRE(identity::IsPossiblePid(*pid));
  REQUIRE(std::stoul(status.substr(status.find("\nNStgid:\t") + 9)) == *pid);
  return true;
}

bool CheckBrokerFrame(std::string_view input) {
  identity::RequestFrame request{};
  identity::ReplyFrame reply{};
  std::ranges::copy(input.substr(0, request.size()), request.begin());
  std::ranges::copy(input.substr(0, reply.size()), reply.begin());
  const identity::BrokerStatus status = identity::CheckRequest(request);
  const bool good = status == identity::BrokerStatus::kOk;
  REQUIRE(good == (request == identity::EncodeRequest()));
  REQUIRE(good == identity::DecodeReply(EncodeReply(status, 7)).has_value());
  const auto pid = identity::DecodeReply(reply);
  REQUIRE(!pid || (identity::IsPossiblePid(*pid) &&
                   EncodeReply(identity::BrokerStatus::kOk, *pid) == reply));
  return good || pid;
}

std::string RecordText(int version, const std::string& more) {
  return R"({"version":)" + std::to_string(version) +
         R"(,"namespace":"n","pod":"p","uid":"u","container":"c","init":false,"cards":[{"uuid":")" +
         kCard +
         R"(","vendor":"NVIDIA","memoryMiB":4096,"compute":30}],"policy":"borrow",)"
         R"("priority":1,"library":"/l.so","runtime":"/r","broker":true,)" +
         more + "}";
}

}  // namespace

std::vector<Parser> NodeParsers() {
  const std::string card = kCard;
  const std::string record = RecordText(1, R"("swappable":true)");
  return {
      {"sizes", CheckSizes, {"4096", "1.5Gi", "4 GB", "0x10m", "25.5%", "12e3", "1023.96Ti"}},
      {"grant",
       CheckGrant,
       {"aliquot-grant 1\r\nname a # b\ncard " + card +
        " memory=4g compute=30 x-y=1\n"
        "policy force\npriority -1\nstate paused\nwithin b\nenvironment yes\nx-swappable yes\n"
        "x-parked no\nledger l\nruntime /r\nouter environment\nbroker yes\nend\n"}},
      {"variables",
       CheckVariables,
       {"export CUDA_DEVICE_MEMORY_LIMIT_0='4096m' # a\nCUDA_DEVICE_SM_LIMIT=30%\n"
        "CUDA_TASK_PRIORITY=1\nGPU_CORE_UTILIZATION_POLICY=force\n"
        "CUDA_DEVICE_MEMORY_SHARED_CACHE=/c\nLIBVGPU_HOST_PROCFS=/p\nLIBVGPU_HOSTPID_BROKER=1"}},
      {"ledger", CheckLedger, {"", BytesOf(tenant::LedgerDescription()) + "\1", SmallLedger()}},
      {"board-record", CheckBoardRecord, {BytesOf(tenant::Record())}},
      {"standing", CheckStanding, {BytesOf(parking::Standing())}},
      {"swap-note",
       CheckSwapNote,
       {"aliquot-swap 1\n" + card + " 4096 512 a 1 2 r\n" + card + " 1 0 a 3 2 r\n"}},
      {"pod-tag",
       CheckPodTag,
       {"aliquot-pod 1\nnamespace n\npod p\nuid u\ncontainer c\ninit no\n"}},
      {"agent-records",
       CheckAgentsRecords,
       {record,
        RecordText(2, R"("instances":[{"profile":"2g.10gb","start":4,"size":2,"uuid":"MIG-9",)"
                      R"("gpuInstance":5,"computeInstance":0}])"),
        R"({"version":1,"namespace":"n","name":"c","uid":"u","shares":[{"request":"g",)"
        R"("device":"d","id":"i","memoryMiB":4096,"compute":30,"admin":false}],)"
        R"("tenants":[{"requests":["g"],"record":)" +
            record + "}]}"}},
      {"process-status", CheckProcessStatus, {"Name:\ta\nNStgid:\t4242\t17\t@\nNSpid:\t1\n"}},
      {"broker-frame",
       CheckBrokerFrame,
       {BytesOf(identity::EncodeRequest()), BytesOf(EncodeReply(identity::BrokerStatus::kOk, 9))}},
  };
}

}  // namespace aliquot::fuzz
