#include "agent/store/library.h"

#include <elf.h>
#include <openssl/sha.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "agent/log.h"
#include "agent/store/files.h"

namespace aliquot::agent::store {
namespace {

constexpr const char* kPrefix = "libaliquot-";
constexpr size_t kNameBytes = 8;

// The loader only warns of a preload that it cannot use, and the program runs with no limit.
bool IsWholeLibrary(const std::string& contents) {
  Elf64_Ehdr header{};
  if (contents.size() < sizeof header || !contents.starts_with(ELFMAG)) return false;
  std::memcpy(&header, contents.data(), sizeof header);
  const size_t end = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  return header.e_type == ET_DYN && end <= contents.size();
}

void RequireExecutable(const std::string& folder) {
  struct statvfs mount {};
  if (statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
    throw std::runtime_error(folder + " is mounted noexec, so no program could load the library");
  }
}

std::string NameFor(const std::string& contents) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest);
  Text<64> name(kPrefix);
  for (size_t i = 0; i < kNameBytes; ++i) name.AppendFormat("%02x", digest[i]);
  return name.Append(".so").c_str();
}

bool IsFile(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing);
}

// A damaged copy is replaced by a new file, so those who have the old one keep it as it is.
void Provide(const std::string& path, const std::string& contents) {
  if (IsFile(path) && ReadWhole(path) == contents) return;
  rmdir(path.c_str());  // What a runtime leaves where it missed the file.
  WriteDurably(path, contents, 0444);
}

}  // namespace

Library::Library(const std::string& source, std::string folder)
    : folder_(std::move(folder)),
      contents_(ReadWhole(source)),
      file_(folder_ + "/" + NameFor(contents_)) {
  if (!IsWholeLibrary(contents_)) {
    throw std::runtime_error("--library: " + source + " is not a whole shared library");
  }
  try {
    Install();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string(error.what()) + "; choose another --hook-path");
  }
}

void Library::Install() const {
  PrepareFolder(folder_);
  RequireExecutable(folder_);
  Provide(file_, contents_);
  Provide(preload_file(), std::string(kLibraryInside) + "\n");
}

void Library::Restore(const std::set<std::string>& used) const {
  const std::lock_guard lock(mutex_);
  if (!IsFile(file_) || !IsFile(preload_file())) {
    Install();
    Log("installed the library in " + folder_ + " again");
  }
  for (const std::string& path : used) {
    if (!path.starts_with(folder_ + "/" + kPrefix) || IsFile(path)) continue;
    Provide(path, contents_);
    Log(path + " was lost, so its containers get this release when they restart");
  }
}

void Library::RemoveAllBut(const std::set<std::string>& used) const {
  for (const std::string& name : NamesIn(folder_)) {
    const std::string path = folder_ + "/" + name;
    if (!name.starts_with(kPrefix) || path == file_ || used.contains(path)) continue;
    if (unlink(path.c_str()) == 0) Log("removed " + path + ", which no pod uses");
  }
}

}  // namespace aliquot::agent::store
