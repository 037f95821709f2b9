#include "kube/json.h"

#include <gtest/gtest.h>

#include "kube/field.h"

namespace aliquot::kube {
namespace {

std::string Refusal(const std::string& text) {
  try {
    Field(ParseJson(text).at(0))["names"].Texts();
  } catch (const BadInput& error) {
    return std::to_string(error.line()) + ": " + error.what();
  }
  return "accepted";
}

TEST(Json, KeepsTextsAndTheirLines) {
  const std::string escaped(9000, 'x');  // Longer than the parser's buffer.
  const std::vector<Value> documents =
      ParseJson("{\"a\":\n -1.50e3, // why\n\"b\\n\": \"\\u00e9" + escaped + "\"} [true]\n\n12");
  ASSERT_EQ(documents.size(), 3U);
  const Field first(documents[0]);
  EXPECT_EQ(first["a"].Text(), "-1.50e3");
  EXPECT_EQ(first["a"].line(), 1);  // That of its key.
  EXPECT_EQ(first["b\n"].Text(), "\u00e9" + escaped);
  EXPECT_EQ(first["b\n"].line(), 3);
  EXPECT_EQ(ToJson(documents[1]), "[true]");
  EXPECT_EQ(documents[2].text, "12");
  EXPECT_EQ(documents[2].line, 5);
  EXPECT_TRUE(ParseJson(" \n").empty());
}

TEST(Json, NamesWhatIsWrong) {
  EXPECT_EQ(Refusal("{\n\"a\": 1\n\"b\": 2}"), R"(3: syntax error at ""b": 2}")");
  EXPECT_EQ(Refusal("{\"a\": [1,\n"), "1: incomplete JSON");
  EXPECT_EQ(Refusal("{} {"), "1: incomplete JSON");
  EXPECT_EQ(Refusal(std::string(101, '[')), "1: nested more than 100 levels deep");
  EXPECT_EQ(Refusal(R"({"names": ["a", {}]})"), "1: names[1]: must be text; put it in quotes");
}

TEST(Json, RefusesARepeatedKeyInMapsOfAnySize) {
  for (const int keys : {1, 23, 24, 100}) {
    std::string text = "{";
    for (int key = 0; key < keys; ++key) text += "\"k" + std::to_string(key) + "\":0,";
    EXPECT_EQ(Refusal(text + R"("last":0})"), "accepted");
    EXPECT_NE(Refusal(text + R"("k0":0})").find("appears twice"), std::string::npos);
  }
}

}  // namespace
}  // namespace aliquot::kube
