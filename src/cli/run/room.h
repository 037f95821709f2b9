// Which cards have room for a request: decisions on plain data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/quantities.h"
#include "core/grant.h"

namespace aliquot::cli {

struct Request {
  std::optional<MemoryAmount> memory;  // For each card.
  int compute = 0;
  std::vector<Uuid> cards;  // All of these, in this order. Empty: any one card.
};

// A part of a card that is spoken for.
struct Claim {
  std::string holder;  // For people.
  uint64_t memory_bytes = 0;
  int compute = 0;
};

// A card, or within a tenant its slice of one.
struct CardRoom {
  unsigned index = 0;
  Uuid uuid;
  uint64_t memory_bytes = 0;
  int compute = 100;
  std::vector<Claim> claims;
  uint64_t swappable_bytes =
      0;  // No claim, as parking frees them. But it is better not to have to.

  uint64_t MemoryLeft() const;
  int ComputeLeft() const;
};

// What the request comes to on each card that it could ever get. Throws an Error if no amount of
// waiting would help.
std::vector<CardGrant> Candidates(const Request& request, const std::vector<CardRoom>& rooms);

// The cards to grant now. Empty if there is no room.
std::vector<CardGrant> Choose(const Request& request, const std::vector<CardRoom>& rooms);

// What was asked for, then a few lines for each card that is too full, on who holds what.
std::string DescribeShortage(const Request& request, const std::vector<CardRoom>& rooms);

// "4 GiB and 30% compute", or the one that is not zero.
std::string DescribeAmounts(uint64_t memory_bytes, int compute);

}  // namespace aliquot::cli
