#include "cli/run/room.h"

#include <algorithm>
#include <tuple>

#include "cli/error.h"
#include "core/size.h"

namespace aliquot::cli {
namespace {

constexpr size_t kMostClaimsShown = 20;

CardGrant GrantOn(const CardRoom& room, const Request& request) {
  return {room.uuid, request.memory ? request.memory->Of(room.memory_bytes) : 0, request.compute};
}

bool FitsWhenEmpty(const CardRoom& room, const Request& request) {
  return GrantOn(room, request).memory_bytes <= room.memory_bytes &&
         request.compute <= room.compute;
}

bool FitsNow(const CardRoom& room, const Request& request) {
  return GrantOn(room, request).memory_bytes <= room.MemoryLeft() &&
         request.compute <= room.ComputeLeft();
}

std::vector<const CardRoom*> Wanted(const Request& request, const std::vector<CardRoom>& rooms) {
  std::vector<const CardRoom*> wanted;
  if (request.cards.empty()) {
    for (const CardRoom& room : rooms) wanted.push_back(&room);
  }
  for (const Uuid& uuid : request.cards) {
    const auto room = std::ranges::find(rooms, uuid, &CardRoom::uuid);
    if (room == rooms.end()) throw Error(std::string(uuid.ToText().c_str()) + " does not answer");
    wanted.push_back(&*room);
  }
  return wanted;
}

// What was asked for counts first. Of equal cards, the one with the fewest users is best.
auto Merit(const CardRoom& room, const Request& request) {
  const bool compute_first = !request.memory && request.compute != 0;
  const int64_t unparked =
      static_cast<int64_t>(room.MemoryLeft()) - static_cast<int64_t>(room.swappable_bytes);
  return std::tuple(compute_first ? room.ComputeLeft() : 0, unparked, room.ComputeLeft(),
                    -std::ssize(room.claims));
}

// In MiB where the usual rounding would make too little look like enough.
std::string SizeBeside(uint64_t bytes, uint64_t asked) {
  const bool misleads = bytes < asked && SizeText(bytes) == SizeText(asked);
  return misleads ? std::to_string(bytes / kMiB) + " MiB" : SizeText(bytes);
}

std::string DescribeRequest(const Request& request) {
  if (!request.memory || request.memory->bytes != 0) {
    return DescribeAmounts(request.memory ? request.memory->bytes : 0, request.compute);
  }
  const std::string part = Text<40>::Format("%g%% of the memory", request.memory->percent).c_str();
  return request.compute == 0 ? part : part + " and " + DescribeAmounts(0, request.compute);
}

std::string DescribeCard(const CardRoom& room, const Request& request, uint64_t bytes,
                         int compute) {
  return "\n  card " + std::to_string(room.index) + " has " +
         SizeBeside(bytes, GrantOn(room, request).memory_bytes) + " and " +
         std::to_string(compute) + "% compute";
}

}  // namespace

uint64_t CardRoom::MemoryLeft() const {
  uint64_t left = memory_bytes;
  for (const Claim& claim : claims) left = Excess(left, claim.memory_bytes);
  return left;
}

int CardRoom::ComputeLeft() const {
  int left = compute;
  for (const Claim& claim : claims) left = std::max(0, left - claim.compute);
  return left;
}

std::vector<CardGrant> Candidates(const Request& request, const std::vector<CardRoom>& rooms) {
  std::vector<CardGrant> candidates;
  std::string too_small;
  for (const CardRoom* room : Wanted(request, rooms)) {
    if (FitsWhenEmpty(*room, request)) {
      candidates.push_back(GrantOn(*room, request));
    } else {
      too_small += DescribeCard(*room, request, room->memory_bytes, room->compute) + " in all";
    }
  }
  if (candidates.size() < std::max<size_t>(request.cards.size(), 1)) {
    throw Error(DescribeRequest(request) + " can never fit:" + too_small);
  }
  return candidates;
}

std::vector<CardGrant> Choose(const Request& request, const std::vector<CardRoom>& rooms) {
  std::vector<const CardRoom*> fitting = Wanted(request, rooms);
  std::erase_if(fitting, [&](const CardRoom* room) { return !FitsNow(*room, request); });
  if (fitting.size() < std::max<size_t>(request.cards.size(), 1)) return {};
  if (request.cards.empty()) {
    fitting = {*std::ranges::max_element(
        fitting, {}, [&](const CardRoom* room) { return Merit(*room, request); })};
  }
  std::vector<CardGrant> grants;
  grants.reserve(fitting.size());
  for (const CardRoom* room : fitting) grants.push_back(GrantOn(*room, request));
  return grants;
}

std::string DescribeShortage(const Request& request, const std::vector<CardRoom>& rooms) {
  std::string text = DescribeRequest(request) + ":";
  for (const CardRoom* room : Wanted(request, rooms)) {
    if (FitsNow(*room, request)) continue;
    text += DescribeCard(*room, request, room->MemoryLeft(), room->ComputeLeft()) + " left";
    size_t count = 0;
    for (const Claim& claim : room->claims) {
      const std::string amounts = DescribeAmounts(claim.memory_bytes, claim.compute);
      if (amounts.empty() || ++count > kMostClaimsShown) continue;
      text += "\n    " + claim.holder + ": " + amounts;
    }
    if (count > kMostClaimsShown) {
      text += "\n    and " + std::to_string(count - kMostClaimsShown) + " more";
    }
  }
  return text;
}

std::string DescribeAmounts(uint64_t memory_bytes, int compute) {
  std::string text = memory_bytes != 0 ? SizeText(memory_bytes) : "";
  if (compute == 0) return text;
  return text + (text.empty() ? "" : " and ") + std::to_string(compute) + "% compute";
}

}  // namespace aliquot::cli
