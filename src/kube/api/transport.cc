#include "kube/api/transport.h"

#include <curl/curl.h>
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "kube/api/material.h"

namespace aliquot::kube::api {
namespace {

using Failure = Exchange::Failure;
using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

constexpr size_t kMostIdle = 32;
constexpr long kConnectSeconds = 10;
constexpr long kIdleSeconds = 45;  // Servers and load balancers close at 60 or later.

List MakeList(const std::vector<std::string>& items) {
  curl_slist* list = nullptr;
  for (const std::string& item : items) list = curl_slist_append(list, item.c_str());
  return {list, curl_slist_free_all};
}

std::string Part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  std::string copy = text;
  curl_free(text);
  return copy;
}

bool IsAboutCertificates(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
         code == CURLE_SSL_CACERT_BADFILE || code == CURLE_BAD_FUNCTION_ARGUMENT;
}

// The state of one exchange, and libcurl's callbacks on it.
struct Transfer {
  // When a kept connection dies before the answer, libcurl sends the request again on a new one.
  // The second answer, such as a conflict with the first write, would then hide what happened.
  static int OnSend(void* data, char*, char*, int, int) {
    auto& self = *static_cast<Transfer*>(data);
    if (self.exchange.sent && !self.repeatable) return CURL_PREREQFUNC_ABORT;
    self.exchange.sent = true;
    return CURL_PREREQFUNC_OK;
  }

  static size_t OnHeader(char* text, size_t, size_t size, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    if (size > 2 || (text[0] != '\r' && text[0] != '\n')) return size;
    long status = 0;
    curl_easy_getinfo(self.easy, CURLINFO_RESPONSE_CODE, &status);
    self.exchange.status = static_cast<int>(status);
    if (self.receiver == nullptr || self.streaming || status / 100 != 2) return size;
    self.streaming = true;
    return self.Hand([&] { self.receiver->opened(); }) ? size : 0;
  }

  static size_t OnBody(char* bytes, size_t, size_t size, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    if (self.streaming)
      return self.Hand([&] { self.receiver->received({bytes, size}); }) ? size : 0;
    if (self.exchange.body.size() + size > kMaxAnswerBytes) {
      self.Fail(Failure::kTooLarge,
                "the answer is larger than " + std::to_string(kMaxAnswerBytes >> 20U) + " MiB");
      return 0;
    }
    self.exchange.body.append(bytes, size);
    return size;
  }

  // No exception may cross libcurl.
  template <typename Step>
  bool Hand(const Step& step) {
    try {
      step();
    } catch (...) {
      thrown = std::current_exception();
    }
    deadline = Clock::now() + receiver->longest_silence;
    return !thrown;
  }

  void Fail(Failure failure, std::string cause) {
    if (exchange.failure != Failure::kNone) return;
    exchange.failure = failure;
    exchange.cause = std::move(cause);
  }

  CURL* easy;
  const Receiver* receiver;
  Clock::time_point deadline;
  bool repeatable;
  bool streaming = false;
  Exchange exchange = {};
  std::exception_ptr thrown = {};
};

int CloseOnExec(void*, curl_socket_t socket, curlsocktype) {
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

}  // namespace

// The multi handle owns the socket, and lets another thread end a wait.
class Transport::Connection {
 public:
  explicit Connection(const Transport& owner)
      : multi_(curl_multi_init(), curl_multi_cleanup),
        easy_(curl_easy_init(), curl_easy_cleanup),
        connect_to_(MakeList({owner.connect_to_})) {
    if (!multi_ || !easy_) throw Error("libcurl cannot start", Error::Outcome::kNotDone);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_ERRORBUFFER, error_.data());
    Set(CURLOPT_USERAGENT, owner.user_agent_.c_str());
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    Set(CURLOPT_ACCEPT_ENCODING, "gzip");
    Set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    Set(CURLOPT_MAXAGE_CONN, kIdleSeconds);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    Set(CURLOPT_SOCKOPTFUNCTION, CloseOnExec);
    Set(CURLOPT_PREREQFUNCTION, Transfer::OnSend);
    Set(CURLOPT_HEADERFUNCTION, Transfer::OnHeader);
    Set(CURLOPT_WRITEFUNCTION, Transfer::OnBody);
    if (!owner.connect_to_.empty()) Set(CURLOPT_CONNECT_TO, connect_to_.get());

    const Config& config = owner.config_;
    if (!config.proxy_url.empty()) {
      Set(CURLOPT_PROXY, config.proxy_url.c_str());
      Set(CURLOPT_NOPROXY, "");
    } else if (owner.loopback_) {
      Set(CURLOPT_PROXY, "");  // Like kubectl, whatever HTTPS_PROXY says.
    }
    if (config.insecure) {
      Set(CURLOPT_SSL_VERIFYPEER, 0L);
      Set(CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (!config.authority.empty()) {  // Trust it alone.
      Set(CURLOPT_CAINFO, static_cast<char*>(nullptr));
      Set(CURLOPT_CAPATH, static_cast<char*>(nullptr));
    }
  }

  Exchange Perform(const std::string& url, const Request& request, const List& headers,
                   const Secrets& secrets, Clock::time_point deadline, const std::stop_token& stop,
                   const Receiver* receiver) {
    Transfer transfer{easy_.get(), receiver, deadline, request.method == "GET"};
    Set(CURLOPT_URL, url.c_str());
    Set(CURLOPT_HTTPHEADER, headers.get());
    if (request.body.empty()) {
      Set(CURLOPT_HTTPGET, 1L);
    } else {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      Set(CURLOPT_POSTFIELDS, request.body.data());
    }
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    SetPem(CURLOPT_CAINFO_BLOB, secrets.authority);
    SetPem(CURLOPT_SSLCERT_BLOB, secrets.certificate);
    SetPem(CURLOPT_SSLKEY_BLOB, secrets.key);
    for (const CURLoption data : {CURLOPT_PREREQDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA}) {
      Set(data, &transfer);
    }

    curl_multi_add_handle(multi_.get(), easy_.get());
    Drive(transfer, stop);
    curl_multi_remove_handle(multi_.get(), easy_.get());
    if (transfer.thrown) std::rethrow_exception(transfer.thrown);

    curl_off_t seconds = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
    transfer.exchange.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 300));
    return std::move(transfer.exchange);
  }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void SetPem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    Set(option, pem.empty() ? nullptr : &blob);
  }

  void Drive(Transfer& transfer, const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi_.get()); });
    while (!stop.stop_requested()) {
      int count = 0;
      if (const CURLMcode code = curl_multi_perform(multi_.get(), &count)) {
        return transfer.Fail(Failure::kNetwork, curl_multi_strerror(code));
      }
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        return Conclude(transfer, done->data.result);
      }
      const auto left = std::chrono::ceil<Duration>(transfer.deadline - Clock::now()).count();
      if (left <= 0) return transfer.Fail(Failure::kTimeout, "the server did not answer in time");
      const auto wait = static_cast<int>(std::min<int64_t>(left, 60'000));
      curl_multi_poll(multi_.get(), nullptr, 0, wait, nullptr);
    }
    transfer.Fail(Failure::kStopped, "stopped");
  }

  void Conclude(Transfer& transfer, CURLcode code) {
    if (code == CURLE_OK) return;
    std::string cause = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
    if (code == CURLE_ABORTED_BY_CALLBACK) cause = "the connection closed before the answer";
    transfer.Fail(IsAboutCertificates(code) ? Failure::kCredentials : Failure::kNetwork,
                  std::move(cause));
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_;
  const std::unique_ptr<CURL, void (*)(CURL*)> easy_;
  const List connect_to_;
};

Transport::Transport(const Config& config, std::string user_agent)
    : config_(config), user_agent_(std::move(user_agent)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw ConfigError(curl_easy_strerror(started));

  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  curl_url_set(url.get(), CURLUPART_URL, config.server.c_str(), CURLU_DEFAULT_SCHEME);
  const std::string scheme = Part(url.get(), CURLUPART_SCHEME);
  if (scheme != "https" && scheme != "http") {
    throw ConfigError("the server '" + config.server + "' is not an http or https URL");
  }
  const std::string host = Part(url.get(), CURLUPART_HOST);
  const std::string address = host + ":" + Part(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT);
  loopback_ = host == "localhost" || host == "[::1]" || host.starts_with("127.");
  headers_ = {"Accept: application/json, */*", "Expect:"};
  if (const std::string& name = config.tls_server_name; !name.empty()) {
    // libcurl checks the certificate against the URL, so the real address goes elsewhere.
    if (curl_url_set(url.get(), CURLUPART_HOST, name.c_str(), 0) != CURLUE_OK) {
      throw ConfigError("tls-server-name '" + name + "' is not a host name");
    }
    connect_to_ = "::" + address;
    headers_.push_back("Host: " + address);
  }
  base_url_ = Part(url.get(), CURLUPART_URL);
  while (base_url_.ends_with('/')) base_url_.pop_back();

  if (!config.as_user.empty()) {
    headers_.push_back("Impersonate-User: " + HeaderValue(config.as_user, "the user in 'as'"));
  }
  for (const std::string& group : config.as_groups) {
    headers_.push_back("Impersonate-Group: " + HeaderValue(group, "a group in 'as-groups'"));
  }
}

Transport::~Transport() = default;

Exchange Transport::Perform(const Request& request, const Secrets& secrets,
                            Clock::time_point deadline, const std::stop_token& stop,
                            const Receiver* receiver) {
  std::vector<std::string> headers = headers_;
  if (!request.body.empty()) headers.push_back("Content-Type: " + request.content_type);
  if (!secrets.token.empty() && (encrypted() || loopback_)) {
    headers.push_back("Authorization: Bearer " + secrets.token);
  }
  std::unique_ptr<Connection> connection = Take();
  Exchange exchange = connection->Perform(base_url_ + request.path.text(), request,
                                          MakeList(headers), secrets, deadline, stop, receiver);
  if (exchange.failure == Failure::kNone) {
    Keep(std::move(connection));
  } else if (exchange.failure == Failure::kTimeout || exchange.failure == Failure::kNetwork) {
    const std::lock_guard lock(mutex_);
    idle_.clear();  // They lead to the same server, and each would cost a call its whole timeout.
  }
  return exchange;
}

std::unique_ptr<Transport::Connection> Transport::Take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Connection>(*this);
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Transport::Keep(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMostIdle) idle_.push_back(std::move(connection));
}

}  // namespace aliquot::kube::api
