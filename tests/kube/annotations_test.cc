#include "kube/annotations.h"

#include <gtest/gtest.h>

#include "kube/value.h"

namespace aliquot::kube {
namespace {

using placement::Role;

placement::Pod PodOf(std::initializer_list<std::pair<Role, const char*>> cards) {
  placement::Pod pod;
  for (const auto& [role, count] : cards)
    pod.containers.push_back({"c", role, {{"nvidia.com/gpu", count}}, {}});
  return pod;
}

TEST(Register, IsWrittenAsHamiWritesIt) {
  const std::string text =
      R"([{"id":"GPU-aa","index":1,"count":10,"devmem":24576,"devcore":100,"type":"NVIDIA A10",)"
      R"("numa":1,"mode":"hami-core","health":true},{"id":"GPU-bb","mode":"mig"}])";
  const std::vector<placement::Card> cards = DecodeCards(text, "NVIDIA");
  ASSERT_EQ(cards.size(), 2U);
  EXPECT_TRUE((cards[0].capacity == placement::Load{10, 24576, 100}));
  EXPECT_TRUE(cards[0].healthy && !cards[1].healthy);
  EXPECT_EQ(EncodeCards(cards), text);
}

TEST(Register, IsReadInItsOlderForm) {
  EXPECT_EQ(EncodeCards(DecodeCards("a,10,512,100,T4,1,true,3,mps:b,2,64,200,T4,0,false:", "")),
            R"([{"id":"a","index":3,"count":10,"devmem":512,"devcore":100,"type":"T4","numa":1,)"
            R"("mode":"mps","health":true},)"
            R"({"id":"b","count":2,"devmem":64,"devcore":200,"type":"T4","mode":"hami-core"}])");
}

TEST(Register, IsRefusedWholeIfAnyPartIsBad) {
  for (const std::string& text : std::vector<std::string>{
           "[", "{}", "[1]", "[][]", "junk", R"([{"id":"a"},{"id":"a"}])", R"([{"id":"a;b"}])",
           R"([{"id":"a","devmem":-1}])", R"([{"id":"a","devmem":1e30}])",
           "a,x,1,1,T4,0,true:", std::string(100'000, '[')}) {
    EXPECT_THROW(DecodeCards(text, ""), BadInput) << text.substr(0, 40);
  }
}

TEST(Links, SurviveTheRoundTrip) {
  const std::string text = R"([{"uuid":"a","score":{"b":230}},{"uuid":"b","score":{"a":230}}])";
  EXPECT_EQ(DecodeLinks(text)["b"]["a"], 230);
  EXPECT_EQ(EncodeLinks(DecodeLinks(text)), text);
}

TEST(Slices, ReachTheirContainerWithOrWithoutEmptyEntries) {
  const placement::Pod pod =
      PodOf({{Role::kInit, "0"}, {Role::kRegular, "2"}, {Role::kRegular, "0"}});
  for (const char* text :
       {";a,NVIDIA,3000,30:b,NVIDIA,3000,30:;;", "a,NVIDIA,3000,30:b,NVIDIA,3000,30:;",
        ",,0,0:;a,NVIDIA,3000,30,extra:b,NVIDIA,3000,30;;;;"}) {
    EXPECT_EQ(EncodeSlices(DecodeSlices(text, pod, {})), ";a,NVIDIA,3000,30:b,NVIDIA,3000,30:;;");
  }
}

TEST(Slices, FromBeforeInitContainersWereNumberedGoToTheRegularOnes) {
  const placement::Pod pod = PodOf({{Role::kInit, "1"}, {Role::kRegular, "1"}});
  EXPECT_EQ(EncodeSlices(DecodeSlices("a,NVIDIA,1,0:;", pod, {})), ";a,NVIDIA,1,0:;");
}

TEST(Slices, ThatAreBadAreRefused) {
  for (const char* text : {"a,NVIDIA,1:;", "a,NVIDIA,-1,0:;", "a,NVIDIA,99999999999999999999,0:;",
                           "a,NVIDIA,1,0:;b,NVIDIA,1,0:;"}) {
    EXPECT_THROW(DecodeSlices(text, PodOf({{Role::kRegular, "1"}}), {}), BadInput) << text;
  }
}

TEST(Register, CarriesMigProfiles) {
  const auto with = [](const std::string& span) {
    return R"([{"id":"a","mode":"mig","migProfiles":[{"name":"3g.20gb","memoryMB":19968,)"
           R"("core":43,"sliceCount":3,"placements":[)" +
           span + "]}]}]";
  };
  const std::string text = with(R"({"start":0,"size":4},{"start":4,"size":4})");
  EXPECT_EQ(EncodeCards(DecodeCards(text, "")), text);
  for (const char* span : {"{}", R"({"size":0})", R"({"start":30,"size":3})"}) {
    EXPECT_THROW(DecodeCards(with(span), ""), BadInput) << span;
  }
}

TEST(Instances, ReachTheirSlicesHoweverContainersAreNumbered) {
  const placement::Pod pod = PodOf({{Role::kInit, "0"}, {Role::kRegular, "2"}});
  const auto instances = [](const std::string& container, const std::string& second_card) {
    return R"([{"containerIndex":)" + container +
           R"(,"deviceIndex":0,"gpuUUID":"a","profile":"1g","placement":{"start":6,"size":1}},)"
           R"({"containerIndex":)" +
           container + R"(,"deviceIndex":1,"gpuUUID":")" + second_card +
           R"(","profile":"2g","placement":{"start":0,"size":2}}])";
  };
  for (const char* container : {"0", "1"}) {
    auto containers = DecodeSlices("a,NVIDIA,1,0:a,NVIDIA,2,0:;", pod, {});
    EXPECT_THROW(DecodeInstances(instances(container, "b"), containers), BadInput);
    EXPECT_EQ(EncodeInstances(containers), "");
    DecodeInstances(instances(container, "a"), containers);
    EXPECT_EQ(EncodeInstances(containers), instances("1", "a"));
  }
}

TEST(Slices, OfOlderMigBookingsBelongToTheirCard) {
  EXPECT_EQ(EncodeSlices(DecodeSlices("a[1-2],NVIDIA,1,0:;", PodOf({{Role::kRegular, "1"}}), {})),
            "a,NVIDIA,1,0:;");
}

}  // namespace
}  // namespace aliquot::kube
