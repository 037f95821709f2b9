#include "cli/plan/source.h"

#include "cli/error.h"
#include "kube/documents.h"
#include "kube/files.h"
#include "program/printable.h"

namespace aliquot::cli::plan {

Source::Source(const std::string& path) : name_(path == "-" ? "standard input" : Printable(path)) {
  try {
    documents_ = kube::ParseDocuments(path == "-" ? kube::ReadStream(stdin, name_, kMaxFileBytes)
                                                  : kube::ReadFile(path, kMaxFileBytes));
  } catch (const kube::Unreadable& error) {
    throw Error(Printable(error.what()));
  } catch (const kube::BadInput& error) {
    throw Error(At(error.line(), error.what()));
  }
}

std::string Source::At(int line, const std::string& message) const {
  return name_ + (line > 0 ? ":" + std::to_string(line) : "") + ": " + Printable(message);
}

}  // namespace aliquot::cli::plan
