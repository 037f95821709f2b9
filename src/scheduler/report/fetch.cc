#include "scheduler/report/fetch.h"

#include <curl/curl.h>

#include <deque>
#include <memory>
#include <new>

namespace aliquot::report {
namespace {

constexpr size_t kMaxBody = size_t{2} << 20U;

size_t Collect(char* bytes, size_t /*one*/, size_t count, void* into) {
  std::string& body = *static_cast<std::string*>(into);
  if (body.size() + count > kMaxBody) return 0;
  body.append(bytes, count);
  return count;
}

class Transfer {
 public:
  Transfer(CURLM* group, const std::string& url, std::chrono::milliseconds timeout, Fetched& result)
      : group_(group), easy_(curl_easy_init()) {
    if (easy_ == nullptr) throw std::bad_alloc();
    curl_easy_setopt(easy_, CURLOPT_URL, url.c_str());
    curl_easy_setopt(easy_, CURLOPT_PROXY, "");
    curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy_, CURLOPT_TIMEOUT_MS, timeout.count());
    curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, Collect);
    curl_easy_setopt(easy_, CURLOPT_WRITEDATA, &result.body);
    curl_easy_setopt(easy_, CURLOPT_PRIVATE, &result);
    curl_multi_add_handle(group_, easy_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_multi_remove_handle(group_, easy_);
    curl_easy_cleanup(easy_);
  }

 private:
  CURLM* const group_;
  CURL* const easy_;
};

void Conclude(const CURLMsg& done) {
  Fetched* result = nullptr;
  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(done.easy_handle, CURLINFO_PRIVATE, &result);
  curl_easy_getinfo(done.easy_handle, CURLINFO_RESPONSE_CODE, &status);
  if (done.data.result == CURLE_WRITE_ERROR) {
    result->problem = "the answer is larger than 2 MiB";
  } else if (done.data.result != CURLE_OK) {
    result->problem = curl_easy_strerror(done.data.result);
  } else {
    result->problem = status == 200 ? "" : "status " + std::to_string(status);
  }
}

}  // namespace

std::vector<Fetched> FetchAll(const std::vector<std::string>& urls,
                              std::chrono::milliseconds timeout) {
  std::vector<Fetched> results(urls.size(), {"", "the request could not be made"});
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> group(curl_multi_init(), curl_multi_cleanup);
  if (group == nullptr) return results;
  std::deque<Transfer> transfers;
  for (size_t i = 0; i < urls.size(); ++i) {
    transfers.emplace_back(group.get(), urls[i], timeout, results[i]);
  }
  int count = 0;
  while (curl_multi_perform(group.get(), &count) == CURLM_OK && count > 0) {
    curl_multi_poll(group.get(), nullptr, 0, static_cast<int>(timeout.count()), nullptr);
  }
  while (const CURLMsg* done = curl_multi_info_read(group.get(), &count)) Conclude(*done);
  return results;
}

}  // namespace aliquot::report
