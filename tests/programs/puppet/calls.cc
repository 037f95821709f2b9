// Calls any declared function of the driver by its name.
#include <cstring>
#include <map>
#include <stdexcept>

#include "programs/puppet/arguments.h"
#include "programs/puppet/linked.h"

namespace puppet {
namespace {

// A structure that is passed by value is given by its address.
template <typename Type>
Type ToParameter(uint64_t number) {
  if constexpr (std::is_class_v<Type>) {
    return *FromNumber<const Type*>(number);
  } else {
    return FromNumber<Type>(number);
  }
}

template <typename Result, typename... Parameters>
unsigned Invoke(Result (*function)(Parameters...), std::span<const uint64_t> numbers) {
  if (function == nullptr) throw std::invalid_argument("the driver lacks this function");
  if (numbers.size() != sizeof...(Parameters)) {
    throw std::invalid_argument("it takes " + std::to_string(sizeof...(Parameters)) + " arguments");
  }
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(ToParameter<Parameters>(numbers[kIndex])...);
  }
  (std::index_sequence_for<Parameters...>());
}

#define PUPPET_ENTRY(name, parameters) \
  {#name, [](std::span<const uint64_t> numbers) { return Invoke(name, numbers); }},

// Never destroyed, since a loop may still use it during exit.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const auto& kFunctions = *new std::map<std::string_view, unsigned (*)(std::span<const uint64_t>)>{
    PUPPET_CUDA_FUNCTIONS(PUPPET_ENTRY) PUPPET_NVML_FUNCTIONS(PUPPET_ENTRY)
        PUPPET_ENTRY(aliquotSimPeakMemory, )};

// `ask(entries, count)` makes the call. `figure` is the member to report beside each PID.
template <typename Entry, typename Figure, typename Ask>
Reply List(unsigned room, Figure Entry::*figure, Ask ask) {
  std::vector<Entry> entries(room);
  unsigned count = room;
  Reply reply = {ask(room == 0 ? nullptr : entries.data(), count)};
  reply.out.emplace_back(uint64_t{count});
  for (unsigned i = 0; reply.status == 0 && i < count; ++i) {
    reply.out.emplace_back(uint64_t{entries.at(i).pid});
    reply.out.emplace_back(uint64_t{entries.at(i).*figure});
  }
  return reply;
}

uint64_t Address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace

Reply CallDriver(Words words) {
  const auto function = kFunctions.find(Word(words, 0));
  if (function == kFunctions.end()) throw std::invalid_argument("unknown command " + words[0]);
  Arguments arguments;
  std::vector<uint64_t> numbers;
  for (const std::string& word : words.subspan(1)) numbers.push_back(arguments.Add(word));
  const unsigned status = function->second(numbers);
  return {status, arguments.Outputs()};
}

Reply Processes(Words words) {
  const std::string& name = Word(words, 0);
  const auto call = [&](auto... rest) {
    return kFunctions.at(name)(std::vector<uint64_t>{At(words, 1), rest...});
  };
  const auto plain = [&](void* entries, unsigned& count) {
    return call(Address(&count), Address(entries));
  };
  const auto room = At<unsigned>(words, 2);
  if (name == "nvmlDeviceGetRunningProcessDetailList") {
    using Detail = nvmlProcessDetail_v1_t;
    return List(room, &Detail::usedGpuMemory, [&](Detail* entries, unsigned& count) {
      nvmlProcessDetailList_v1_t list = {StructVersion<decltype(list)>(1), 0, count, entries};
      const unsigned status = call(Address(&list));
      count = list.numProcArrayEntries;
      return status;
    });
  }
  if (name == "nvmlDeviceGetProcessUtilization") {
    using Sample = nvmlProcessUtilizationSample_t;
    return List(room, &Sample::smUtil, [&](Sample* entries, unsigned& count) {
      return call(Address(entries), Address(&count), uint64_t{0});
    });
  }
  if (name.ends_with("Processes")) return List(room, &nvmlProcessInfo_v1_t::usedGpuMemory, plain);
  return List(room, &nvmlProcessInfo_v2_t::usedGpuMemory, plain);
}

}  // namespace puppet
