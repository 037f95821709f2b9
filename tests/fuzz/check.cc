#include "fuzz/check.h"

#include <filesystem>

#include "tenant/files.h"

namespace aliquot::fuzz {

std::vector<Parser> AllParsers() {
  std::vector<Parser> all;
  for (const auto& some : {NodeParsers(), AnnotationParsers(), DocumentParsers()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

const std::string& ScratchFolder() {
  static const struct Scratch {
    std::string path = std::string("/dev/shm/aliquot-fuzz-") + tenant::RandomName().c_str();

    Scratch() { std::filesystem::create_directories(path + "/self"); }
    ~Scratch() { tenant::RemoveTree(Path(path)); }
  } scratch;
  return scratch.path;
}

std::string Save(const std::string& name, std::string_view bytes) {
  std::string path = ScratchFolder() + "/" + name;
  const tenant::Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  REQUIRE(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return path;
}

}  // namespace aliquot::fuzz
