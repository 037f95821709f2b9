#include "agent/log.h"

#include <gtest/gtest.h>

namespace aliquot::agent {
namespace {

TEST(Log, QuotedTextCannotStartAnotherLineOrCutThisOne) {
  using namespace std::string_view_literals;
  testing::internal::CaptureStderr();
  Log("pod a\r\naliquot-agent: \x1b[2J\0é"sv);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "aliquot-agent: pod a  aliquot-agent:  [2J é\n");
}

}  // namespace
}  // namespace aliquot::agent
