#include "core/status.h"

#include <cerrno>
#include <cstring>

namespace aliquot {

Status Status::Error(const char* format, ...) {
  Status status;
  va_list arguments;
  va_start(arguments, format);
  status.message_.AppendList(format, arguments);
  va_end(arguments);
  return status;
}

Status Status::SystemError(const char* format, ...) {
  const int error_number = errno;
  Status status;
  status.error_number_ = error_number;
  va_list arguments;
  va_start(arguments, format);
  status.message_.AppendList(format, arguments);
  va_end(arguments);
  status.message_.AppendFormat(": %s", strerror(error_number));
  errno = error_number;
  return status;
}

}  // namespace aliquot
