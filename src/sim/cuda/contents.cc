#include "sim/cuda/contents.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

namespace aliquot::sim {
namespace {

struct Part {
  uint64_t at;      // Where its bytes are kept.
  uint64_t offset;  // Within the whole range.
  uint64_t size;
  Buffer::Kind kind;

  char* host() const { return IsDeviceAddress(at) ? nullptr : reinterpret_cast<char*>(at); }
};

// Returns whether the parts cover the whole range.
bool ForEachPart(Process& process, uint64_t address, uint64_t size,
                 const std::function<void(const Part&)>& visit) {
  for (uint64_t offset = 0; offset < size;) {
    const auto found = process.BufferAt(address + offset);
    if (found == process.buffers.end() || !found->second.accessible) return false;
    const auto& [start, buffer] = *found;
    const uint64_t within = address + offset - start;
    const Part part = {(buffer.contents != 0 ? buffer.contents : start) + within, offset,
                       std::min(size - offset, buffer.size - within), buffer.kind};
    visit(part);
    offset += part.size;
  }
  return true;
}

// Fills whole blocks with private mappings of one filled block, so that filling a card's worth of
// managed memory does not take as much of the host's.
bool MapFilledBlocks(char* start, uint64_t size, uint32_t word) {
  const std::vector<uint32_t> block(kBlock / sizeof word, word);
  const int file = memfd_create("aliquot-sim-fill", MFD_CLOEXEC);
  bool mapped = write(file, block.data(), kBlock) == kBlock;
  for (uint64_t done = 0; mapped && done < size; done += kBlock) {
    mapped = mmap(start + done, kBlock, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
  }
  close(file);
  return mapped;
}

// The program may be polling or setting such a word just now.
uint32_t* FlagIn(const Part& part) {
  const bool is_flag = part.size == sizeof(uint32_t) && part.at % sizeof(uint32_t) == 0;
  return is_flag ? reinterpret_cast<uint32_t*>(part.host()) : nullptr;
}

void FillHost(const Part& part, uint32_t word) {
  if (uint32_t* flag = FlagIn(part)) return std::atomic_ref(*flag).store(word);
  const auto fill = [&](uint64_t from, uint64_t to) {
    for (; from < to; ++from) *reinterpret_cast<char*>(from) = FilledByte(word, from);
  };
  const uint64_t end = part.at + part.size;
  const uint64_t first = RoundUp(part.at, kBlock);
  const uint64_t last = end / kBlock * kBlock;
  if (part.kind == Buffer::Kind::kHost || first >= last ||
      !MapFilledBlocks(reinterpret_cast<char*>(first), last - first, word)) {
    return fill(part.at, end);
  }
  fill(part.at, first);
  fill(last, end);
}

}  // namespace

bool IsAccessible(Process& process, uint64_t address, uint64_t size) {
  return ForEachPart(process, address, size, [](const Part&) {});
}

void ReadContents(Process& process, uint64_t address, void* bytes, uint64_t size) {
  ForEachPart(process, address, size, [&](const Part& part) {
    char* to = static_cast<char*>(bytes) + part.offset;
    if (const char* host = part.host()) {
      memmove(to, host, part.size);
    } else {
      process.contents.Read(part.at, to, part.size);
    }
  });
}

void WriteContents(Process& process, uint64_t address, const void* bytes, uint64_t size) {
  ForEachPart(process, address, size, [&](const Part& part) {
    const char* from = static_cast<const char*>(bytes) + part.offset;
    if (char* host = part.host()) {
      memmove(host, from, part.size);
    } else {
      process.contents.Write(part.at, from, part.size);
    }
  });
}

void FillContents(Process& process, uint64_t address, uint32_t word, uint64_t size) {
  ForEachPart(process, address, size, [&](const Part& part) {
    if (part.host() != nullptr) return FillHost(part, word);
    process.contents.Fill(part.at, word, part.size);
  });
}

std::optional<uint32_t> ReadWord(Process& process, uint64_t address) {
  uint32_t word = 0;
  if (!IsAccessible(process, address, sizeof word)) return std::nullopt;
  ForEachPart(process, address, sizeof word, [&](const Part& part) {
    if (uint32_t* flag = FlagIn(part)) {
      word = std::atomic_ref(*flag).load();
    } else {
      ReadContents(process, address, &word, sizeof word);
    }
  });
  return word;
}

}  // namespace aliquot::sim
