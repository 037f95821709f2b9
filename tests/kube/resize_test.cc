#include "kube/resize.h"

#include <gtest/gtest.h>

#include "kube/value.h"

namespace aliquot::kube {
namespace {

template <typename Decode>
std::string ComplaintOf(Decode decode, std::string_view text) {
  try {
    decode(text);
  } catch (const BadInput& error) {
    return error.what();
  }
  return "";
}

TEST(ResizeRequest, KeepsItsText) {
  const std::string text = R"({"version":1,"id":"a","container":"c","memoryMiB":8192,"compute":0})";
  EXPECT_TRUE((DecodeResizeRequest(text) == ResizeRequest{"a", "c", 8192, 0}));
  EXPECT_EQ(EncodeResizeRequest(DecodeResizeRequest(text)), text);
}

TEST(ResizeRequest, IsReadAsPeopleWriteIt) {
  EXPECT_TRUE((DecodeResizeRequest(R"( { "memoryMiB": "2048", "id": 2, "compute": null }
)") == ResizeRequest{"2", "", 2048, std::nullopt}));
}

TEST(ResizeRequest, IsRefusedWithTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"8Gi", R"(write it like {"memoryMiB":8192)"},
      {"", "must be one JSON object"},
      {"[1]", "must be one JSON object"},
      {R"({"id":"a"})", "needs memoryMiB, compute or both"},
      {R"({"memory":1,"compute":5})", "only memoryMiB, compute, container, id and version"},
      {R"({"memoryMiB":"8Gi"})", "memoryMiB: "},
      {R"({"memoryMiB":0})", "must be an integer from 1"},
      {R"({"compute":101})", "from 0 to 100"},
      {R"({"compute":1,"id":"\u00e9"})", "id: must be printable ASCII"},
      {R"({"version":2,"gpus":1})", "this release reads 1"}};
  for (const auto& [text, words] : cases) {
    const std::string complaint = ComplaintOf(DecodeResizeRequest, text);
    EXPECT_TRUE(complaint.starts_with(kResizeKey) && complaint.find(words) != std::string::npos)
        << text << ": " << complaint;
  }
}

TEST(ResizeId, ChangesWithAnyEditAndIsTheSameInEveryRelease) {
  EXPECT_TRUE(ResizeIdOf(R"({"id":"a","compute":1})").starts_with("a-"));
  EXPECT_NE(ResizeIdOf(R"({"id":"a","compute":1})"), ResizeIdOf(R"({"id":"a","compute":2})"));
  EXPECT_EQ(ResizeIdOf("foobar"), "85944171f73967e8");  // One of FNV's published vectors.
}

TEST(ResizeStatus, KeepsItsText) {
  for (const std::string text :
       {R"({"version":1,"id":"a","state":"booked","container":"c","target":{"GPU-a":)"
        R"({"memoryMiB":2,"compute":0}},"previous":{"GPU-a":{"memoryMiB":1,"compute":30}}})",
        R"({"version":1,"id":"a","state":"refused","reason":"no room"})"}) {
    EXPECT_EQ(EncodeResizeStatus(DecodeResizeStatus(text)), text);
  }
}

TEST(ResizeStatus, NeedsTheWayBackWhileItIsBooked) {
  EXPECT_EQ(
      ComplaintOf(DecodeResizeStatus, R"({"version":1,"id":"a","state":"booked","container":"c",)"
                                      R"("target":{"GPU-a":{"memoryMiB":2,"compute":0}}})"),
      "aliquot.io/resize-status.previous: must name the same cards as the target");
}

TEST(ResizeAnswers, KeepTheirText) {
  const std::string text = R"({"version":1,"pods":{"u1":{"id":"a","state":"applied"},)"
                           R"("u2":{"id":"b","state":"refused","reason":"holds more"}}})";
  EXPECT_TRUE(DecodeResizeAnswers(text).at("u1").applied);
  EXPECT_EQ(EncodeResizeAnswers(DecodeResizeAnswers(text)), text);
  EXPECT_TRUE(DecodeResizeAnswers("").empty());
}

}  // namespace
}  // namespace aliquot::kube
