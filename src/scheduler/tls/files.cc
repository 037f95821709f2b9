#include "scheduler/tls/files.h"

#include "kube/api/waiting.h"
#include "kube/documents.h"
#include "kube/files.h"

namespace aliquot::tls {
namespace {

// The kubelet swaps a link to change a mounted Secret, which a watch on the files would miss.
constexpr auto kInterval = std::chrono::milliseconds(500);

}  // namespace

std::string ReadPemFile(const std::string& path) {
  try {
    std::string text = kube::DecodeText(kube::ReadPlainFile(path, kube::kMaxMountedBytes));
    if (text.empty()) throw kube::Unreadable("cannot read " + path + ": it is empty");
    return text;
  } catch (const kube::BadInput& error) {
    throw kube::Unreadable(kube::Located(path, error) + "; it must be in PEM form");
  }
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
  std::string told;
  while (kube::api::SleepUntil(std::chrono::steady_clock::now() + kInterval, stop)) {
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
