#include "kube/files.h"

#include <sys/stat.h>

#include <array>
#include <system_error>

namespace aliquot::kube {
namespace {

Unreadable CannotRead(const std::string& name) {
  const std::string cause = std::generic_category().message(errno);
  return Unreadable("cannot read " + name + ": " + cause);
}

}  // namespace

std::string ReadStream(std::FILE* stream, const std::string& name, size_t most) {
  const auto require_room = [&](size_t size) {
    if (size <= most) return;
    throw Unreadable(name + " is larger than " + std::to_string(most >> 20U) + " MiB");
  };
  struct stat status {};
  if (fstat(fileno(stream), &status) == 0) require_room(static_cast<size_t>(status.st_size));
  std::string bytes;
  std::array<char, 16384> piece{};
  while (const size_t size = std::fread(piece.data(), 1, piece.size(), stream)) {
    require_room(bytes.size() + size);
    bytes.append(piece.data(), size);
  }
  if (std::ferror(stream) != 0) throw CannotRead(name);
  return bytes;
}

std::string ReadFile(const std::string& path, size_t most) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  if (!file) throw CannotRead(path);
  return ReadStream(file.get(), path, most);
}

std::string ReadPlainFile(const std::string& path, size_t most) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    throw Unreadable("cannot read " + path + ": it is not a plain file");
  }
  return ReadFile(path, most);
}

std::string Located(const std::string& path, const BadInput& error) {
  return path + (error.line() > 0 ? ":" + std::to_string(error.line()) : "") + ": " + error.what();
}

}  // namespace aliquot::kube
