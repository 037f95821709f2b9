#pragma once

#include "core/text.h"

namespace aliquot {

// Success, or one line for a person that names the cause.
class [[nodiscard]] Status {
 public:
  Status() = default;

  [[gnu::format(printf, 1, 2)]] static Status Error(const char* format, ...);

  // Error, followed by ": " and the description of errno, which stays as it is.
  [[gnu::format(printf, 1, 2)]] static Status SystemError(const char* format, ...);

  bool ok() const { return message_.empty(); }
  const char* message() const { return message_.c_str(); }

  // The errno of a SystemError, else 0.
  int error_number() const { return error_number_; }

 private:
  Text<768> message_;
  int error_number_ = 0;
};

}  // namespace aliquot

#define ALIQUOT_RETURN_IF_ERROR(expression)                          \
  do {                                                               \
    if (::aliquot::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                               \
    }                                                                \
  } while (false)
