#pragma once

#include <sys/types.h>

#include "core/status.h"

namespace aliquot::tenant {

// A file's next contents, written beside it. Putting them in its place takes no more disk space.
class Draft {
 public:
  explicit Draft(const Path& file) : file_(file) {}
  ~Draft();  // Removes one that was not committed.
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Call each once. The file keeps its owner.
  Status Write(std::string_view contents, mode_t mode);
  Status Commit();

  const Path& file() const { return file_; }

 private:
  Path file_;
  Path draft_;
};

}  // namespace aliquot::tenant
