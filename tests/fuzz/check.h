// What must hold of each parser, for any input. libFuzzer drives these checks under `make fuzz`,
// and replay_test.cc runs them on the seeds and on past findings.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace aliquot::fuzz {

struct Parser {
  std::string name;

  // Whether the input was accepted. Throws if a property does not hold.
  bool (*check)(std::string_view input);

  std::vector<std::string> seeds;  // Each is accepted.
};

std::vector<Parser> NodeParsers();
std::vector<Parser> AnnotationParsers();
std::vector<Parser> DocumentParsers();
std::vector<Parser> AllParsers();

// Empty if `parse` throws the one kind of error that its callers catch.
template <typename Refusal, typename Parse>
auto Unless(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

// A folder that lasts as long as the process.
const std::string& ScratchFolder();

// Makes the file `name` in it, and returns its path.
std::string Save(const std::string& name, std::string_view bytes);

}  // namespace aliquot::fuzz

// A logic_error, which no refusal is.
#define REQUIRE(condition) \
  ((condition) ? void() : throw std::logic_error(__FILE_NAME__ ": not true: " #condition))
