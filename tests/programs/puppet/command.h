// The puppet does what a test tells it: one command for each line of stdin, one line of JSON in
// answer. A command is words between spaces. It throws if its words make no sense.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace puppet {

using Words = std::span<const std::string>;
using Value = std::variant<uint64_t, std::string>;

struct Reply {
  unsigned status = 0;  // The driver's code, or errno.
  std::vector<Value> out = {};
};

// Runs commands with ";" between them until one fails, and gives the last one's reply.
Reply Run(Words words);

// NAME ARGUMENT...: any function of the driver. arguments.h has the forms of an argument.
Reply CallDriver(Words words);

// The commands below get the words after their name.

// launch KIND FUNCTION STREAM BLOCKS THREADS ADDRESS ROUNDS. The last two are the kernel's.
Reply Launch(Words words);
// churn SEED ROUNDS MAX_BYTES [no_pools]: a module, a launch and mixed allocations, all freed at
// the end. Out: how many allocations were granted, and how many refused.
Reply Churn(Words words);
// processes FUNCTION DEVICE ROOM: one of NVML's lists. Out: the count, then PID and bytes of each.
Reply Processes(Words words);

// repeat COUNT COMMAND
Reply Repeat(Words words);
// at NANOSECONDS COMMAND: at that moment of the monotonic clock.
Reply AtMoment(Words words);
// threads COUNT COMMAND: at once, on new threads with the caller's context. Out: each status.
Reply Threads(Words words);
// loop PAUSE_MICROSECONDS COMMAND: again and again, on a new thread. Out: the loop's number.
Reply Loop(Words words);
// progress LOOP. Out: steps done, when the last ended, then nanoseconds of each since last asked.
Reply Progress(Words words);
// stop LOOP
Reply Stop(Words words);

// fork INPUT OUTPUT: the child goes on as a puppet on these two FIFOs. Out: its PID.
Reply Fork(Words words);
// crowd COUNT COMMAND: children that run it and stay. Stops at a failure. Out: how many succeeded.
Reply Crowd(Words words);
// exec: starts afresh in the same process, which then answers.
Reply Exec(Words words);
// exit: by exit(0), with no answer.
Reply Exit(Words words);
// at_exit [COMMAND]: in an exit handler, which ends the process with 10 if it succeeds and 11 if
// not. The first use registers the handler, and a later one only changes the command.
Reply AtExit(Words words);
// close_descriptors: all but the standard three.
Reply CloseDescriptors(Words words);

// Answers the commands on stdin until it ends, and then exits.
[[noreturn]] void Serve();

uint64_t Now();
uint64_t Number(const std::string& word);
const std::string& Word(Words words, size_t index);

template <typename Type>
Type FromNumber(uint64_t number) {
  if constexpr (std::is_pointer_v<Type>) {
    return reinterpret_cast<Type>(number);
  } else {
    return static_cast<Type>(number);
  }
}

// Word `index` as an integer, an enumerator, a handle or an address.
template <typename Type = uint64_t>
Type At(Words words, size_t index) {
  return FromNumber<Type>(Number(Word(words, index)));
}

}  // namespace puppet
