#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "fuzz/check.h"
#include "kube/files.h"

namespace aliquot::fuzz {
namespace {

// A seed that is refused would leave the fuzzer at the parser's door.
TEST(Replay, EverySeedIsAccepted) {
  for (const Parser& parser : AllParsers()) {
    for (const std::string& seed : parser.seeds)
      EXPECT_TRUE(parser.check(seed)) << parser.name << ": " << seed;
  }
}

// Each is in a file named PARSER.WHAT.
TEST(Replay, PastFindingsStayMended) {
  const std::vector<Parser> parsers = AllParsers();
  for (const auto& entry : std::filesystem::directory_iterator(FINDINGS)) {
    const std::filesystem::path& path = entry.path();
    const auto parser = std::ranges::find(parsers, path.stem().string(), &Parser::name);
    ASSERT_NE(parser, parsers.end()) << path;
    EXPECT_NO_THROW(parser->check(kube::ReadFile(path, kube::kMaxMountedBytes))) << path;
  }
}

}  // namespace
}  // namespace aliquot::fuzz
