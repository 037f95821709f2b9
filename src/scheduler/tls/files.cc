#include "scheduler/tls/files.h"

#include <condition_variable>
#include <filesystem>
#include <fstream>

namespace aliquot::tls {
namespace {

// The kubelet swaps a link to change a mounted Secret, which a watch on the files would miss.
constexpr auto kInterval = std::chrono::milliseconds(500);

}  // namespace

std::string ReadPemFile(const std::string& path) {
  const auto fail = [&](const std::string& reason) {
    throw std::runtime_error("cannot read " + path + ": " + reason);
  };
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail(error == std::errc::not_supported ? "it is not a plain file" : error.message());
  if (size > uintmax_t{1} << 20U) fail("it is larger than 1 MiB");
  if (size == 0) fail("it is empty");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(std::generic_category().message(errno));
  return {std::istreambuf_iterator<char>(file), {}};
}

FileFollower::FileFollower(std::shared_ptr<http::Credentials> credentials,
                           std::string certificate_file, std::string key_file,
                           std::function<void(const std::string&)> log)
    : credentials_(std::move(credentials)),
      certificate_file_(std::move(certificate_file)),
      key_file_(std::move(key_file)),
      log_(log ? std::move(log) : [](const std::string&) {}) {
  Load();
  thread_ = std::jthread([this](const std::stop_token& stop) { Follow(stop); });
}

bool FileFollower::Load() {
  std::pair files(ReadPemFile(certificate_file_), ReadPemFile(key_file_));
  if (files == loaded_) return false;
  try {
    credentials_->Set(files.first, files.second);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot use " + certificate_file_ + " with " + key_file_ + ": " +
                             error.what());
  }
  loaded_ = std::move(files);
  return true;
}

void FileFollower::Follow(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  std::string told;
  while (!never.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    try {
      if (Load()) log_("serving the new certificate in " + certificate_file_);
      told.clear();
    } catch (const std::runtime_error& error) {
      if (told != error.what()) log_(error.what() + std::string("; the last certificate stays"));
      told = error.what();
    }
  }
}

}  // namespace aliquot::tls
