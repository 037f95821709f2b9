// The files in assets/.
#pragma once

namespace aliquot::report {

extern const char* const kPageHtml;
extern const char* const kPageCss;
extern const char* const kPageJs;

}  // namespace aliquot::report
