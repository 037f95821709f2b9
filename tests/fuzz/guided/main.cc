// libFuzzer's entry points. ALIQUOT_PARSER names the parser. Without it, `fuzzer FOLDER` writes
// each parser's seeds to FOLDER/NAME.
#include <filesystem>
#include <fstream>

#include "fuzz/check.h"

namespace {

bool (*chosen)(std::string_view) = nullptr;

void WriteSeeds(const std::filesystem::path& folder, const aliquot::fuzz::Parser& parser) {
  std::filesystem::create_directories(folder / parser.name);
  for (size_t index = 0; index < parser.seeds.size(); ++index) {
    std::ofstream(folder / parser.name / ("seed-" + std::to_string(index))) << parser.seeds[index];
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const char* name = std::getenv("ALIQUOT_PARSER");
  for (const aliquot::fuzz::Parser& parser : aliquot::fuzz::AllParsers()) {
    if (name == nullptr && *count == 2) WriteSeeds((*arguments)[1], parser);
    if (name != nullptr && parser.name == name) chosen = parser.check;
  }
  if (chosen == nullptr) std::exit(name == nullptr && *count == 2 ? 0 : 2);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  chosen({bytes, size});
  return 0;
}
