#include "cli/run/selection.h"

#include <sys/wait.h>

#include <algorithm>

#include "cli/error.h"
#include "cli/paths.h"
#include "program/environment.h"

namespace aliquot::cli {
namespace {

constexpr const char* kVisibleVariable = "CUDA_VISIBLE_DEVICES";

[[noreturn]] void Refuse(const std::string& source, const std::string& list,
                         const std::string& cause, const std::vector<Card>& cards) {
  std::string message = source + " \"" + list + "\": " + cause + ". The cards are:";
  for (const Card& card : cards) {
    message += "\n  " + std::to_string(card.index) + "  " + card.uuid.ToText().c_str() + "  " +
               card.name + (card.has_mig ? " (split by MIG)" : "");
  }
  throw Error(message);
}

// Null if the entry names no card, or several.
const Card* Find(const std::vector<Card>& cards, std::string_view entry) {
  const auto matches = [&](const Card& card) {
    return ParseInteger(entry) == card.index || card.uuid.StartsWith(entry);
  };
  if (std::ranges::count_if(cards, matches) != 1) return nullptr;
  return &*std::ranges::find_if(cards, matches);
}

// CUDA takes the cards before the first entry that names none, and so may we if `lenient`.
std::vector<Uuid> Resolve(const std::vector<Card>& cards, const std::string& source,
                          const std::string& list, bool lenient) {
  std::vector<Uuid> uuids;
  for (const std::string& piece : Split(list, ",")) {
    const std::string entry(Trim(piece));
    const Card* card = Find(cards, entry);
    if (entry.starts_with("MIG-") || (card != nullptr && card->has_mig)) {
      Refuse(source, list, "Aliquot slices whole cards, not MIG devices", cards);
    }
    if (card == nullptr && lenient && !uuids.empty()) break;
    if (card == nullptr) Refuse(source, list, "\"" + entry + "\" does not name one card", cards);
    if (std::ranges::count(uuids, card->uuid) != 0) {
      Refuse(source, list, "card " + std::to_string(card->index) + " is named twice", cards);
    }
    uuids.push_back(card->uuid);
  }
  if (uuids.empty()) Refuse(source, list, "it names no card", cards);
  return uuids;
}

[[noreturn]] void WriteCudaOrder(Machine& machine, int pipe) {
  try {
    unsetenv(kVisibleVariable);
    const driver::CudaApi& api = machine.cuda();
    cuda::CUdevice device = 0;
    cuda::CUuuid uuid{};
    for (int index = 0; api.cuDeviceGet(&device, index) == cuda::CUDA_SUCCESS; ++index) {
      machine.Require(api.cuDeviceGetUuid(&uuid, device), "identify a card");
      if (write(pipe, &uuid, sizeof uuid) < 0) break;
    }
  } catch (const Error& error) {
    Say(error.what());
  }
  _exit(0);
}

// CUDA puts the fastest card first. A child asks it, because CUDA cannot be shut down again.
std::vector<Card> InCudaOrder(Machine& machine, const std::vector<Card>& cards) {
  int ends[2];
  const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw Error::FromErrno("cannot ask CUDA for the order of the cards");
  if (child == 0) WriteCudaOrder(machine, ends[1]);
  close(ends[1]);
  std::vector<Card> ordered;
  Uuid uuid;
  for (unsigned index = 0; read(ends[0], &uuid, sizeof uuid) == sizeof uuid; ++index) {
    const auto card = std::ranges::find(cards, uuid, &Card::uuid);
    if (card != cards.end()) ordered.emplace_back(*card).index = index;
  }
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return ordered;
}

}  // namespace

std::vector<Uuid> CardsNamed(Machine& machine, const std::string& source, const std::string& list) {
  const std::vector<Card> cards = machine.Cards();
  if (list != "all") return Resolve(cards, source, list, false);
  std::vector<Uuid> uuids;
  for (const Card& card : cards) {
    if (!card.has_mig) uuids.push_back(card.uuid);
  }
  return uuids;
}

std::vector<Uuid> VisibleCards(Machine& machine, bool in_tenant) {
  std::vector<Card> cards = machine.Cards();
  const bool mixed =
      std::ranges::adjacent_find(cards, std::not_equal_to(), &Card::name) != cards.end();
  if (mixed && !in_tenant && Variable("CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
    cards = InCudaOrder(machine, cards);
  }
  return Resolve(cards, kVisibleVariable, Variable(kVisibleVariable), true);
}

}  // namespace aliquot::cli
