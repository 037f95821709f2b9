#include "metrics/build_info.h"

namespace aliquot::metrics {
namespace {

#ifdef __aarch64__
constexpr const char* kPlatform = "linux/arm64";
#else
constexpr const char* kPlatform = "linux/amd64";
#endif

#ifdef __clang__
constexpr const char* kCompiler = "clang";
#else
constexpr const char* kCompiler = "gcc";
#endif

}  // namespace

void AddBuildInfo(Page& page) {
  page.Gauge("hami_build_info", "The release of Aliquot that serves these series. Always 1.")
      .Add({{"version", "aliquot-" ALIQUOT_VERSION},
            {"revision", ALIQUOT_REVISION},
            {"build_date", ALIQUOT_BUILD_DATE},
            {"go_version", "none"},
            {"compiler", kCompiler},
            {"platform", kPlatform}},
           1);
}

}  // namespace aliquot::metrics
