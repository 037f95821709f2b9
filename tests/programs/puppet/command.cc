#include "programs/puppet/command.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <stdexcept>

#include "core/clock.h"
#include "programs/puppet/arguments.h"

namespace puppet {
namespace {

// pid. Out: the PID in the puppet's own namespace.
Reply Pid(Words) { return {0, {static_cast<uint64_t>(getpid())}}; }

// poke ADDRESS VALUE: writes 32 bits of host memory.
Reply Poke(Words words) {
  std::atomic_ref(*At<uint32_t*>(words, 0)).store(At<uint32_t>(words, 1));
  return {};
}

// peek ADDRESS
Reply Peek(Words words) {
  return {0, {uint64_t{std::atomic_ref(*At<uint32_t*>(words, 0)).load()}}};
}

// echo ARGUMENT. Out: the text that the argument stands for.
Reply Echo(Words words) {
  Arguments arguments;
  return {0, {FromNumber<const char*>(arguments.Add(Word(words, 0)))}};
}

// compute MICROSECONDS: keeps the CPU for so long.
Reply Compute(Words words) {
  const uint64_t end = Now() + Number(Word(words, 0)) * aliquot::kMicrosecond;
  while (Now() < end) continue;
  return {};
}

// The tables are never destroyed, since a loop may still use them during exit.
using Table = std::map<std::string, Reply (*)(Words)>;

// These take the rest of the line, with any ";" in it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Table& kWrappers = *new Table{
    {"at", AtMoment}, {"threads", Threads}, {"loop", Loop}, {"crowd", Crowd}, {"at_exit", AtExit}};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Table& kCommands =
    *new Table{{"launch", Launch},     {"churn", Churn}, {"processes", Processes},
               {"repeat", Repeat},     {"stop", Stop},   {"close_descriptors", CloseDescriptors},
               {"progress", Progress}, {"fork", Fork},   {"exec", Exec},
               {"exit", Exit},         {"pid", Pid},     {"poke", Poke},
               {"peek", Peek},         {"echo", Echo},   {"compute", Compute}};

}  // namespace

uint64_t Now() { return static_cast<uint64_t>(aliquot::Now()); }

const std::string& Word(Words words, size_t index) {
  if (index >= words.size()) throw std::invalid_argument("too few words");
  return words[index];
}

uint64_t Number(const std::string& word) {
  char* end = nullptr;
  const uint64_t number = strtoull(word.c_str(), &end, 10);
  if (word.empty() || *end != '\0') throw std::invalid_argument("not a number: " + word);
  return number;
}

Reply Run(Words words) {
  for (;;) {
    const std::string& name = Word(words, 0);
    if (kWrappers.contains(name)) return kWrappers.at(name)(words.subspan(1));
    const Words first(words.begin(), std::ranges::find(words, ";"));
    Reply reply =
        kCommands.contains(name) ? kCommands.at(name)(first.subspan(1)) : CallDriver(first);
    if (reply.status != 0 || first.size() == words.size()) return reply;
    words = words.subspan(first.size() + 1);
  }
}

}  // namespace puppet
