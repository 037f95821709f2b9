// Calls to the API server.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "kube/api/config.h"
#include "kube/api/path.h"
#include "kube/value.h"

namespace aliquot::kube::api {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

// Takes one line about trouble that is dealt with in the background, from any thread.
using Log = std::function<void(const std::string& line)>;

// The longest answer, or line of a stream.
inline constexpr size_t kMaxAnswerBytes = size_t{256} << 20U;

struct ClientOptions {
  std::string user_agent = "aliquot";
  double qps = 0;  // 0 for no limit.
  int burst = 1;
};

struct Call {
  Duration timeout = std::chrono::seconds(30);  // For all attempts and the waits between them.
  int attempts = 5;

  // A request is repeated if it was not sent or met 401 or 429. After an unknown outcome only a
  // GET is, or a write that this says is harmless to do twice.
  bool idempotent = false;

  std::stop_token stop = {};
};

struct Request {
  std::string method;
  Path path;
  std::string body = {};
  std::string content_type = "application/json";
};

struct Listing {
  Selector selector = {};
  int page_size = 500;
};

// Thread-safe. Calls block, run side by side on kept-alive connections, and throw Error.
// Objects come without metadata.managedFields, which an update leaves as they are.
class Client {
 public:
  // Throws ConfigError if a file that `config` names cannot be read. Connects to nothing yet.
  explicit Client(Config config, ClientOptions options = {});
  ~Client();

  const Config& config() const;

  Value Get(const Path& object, const Call& call = {});
  std::optional<Value> Find(const Path& object, const Call& call = {});  // None for 404.

  // `path` is a collection, or a subresource such as a pod's "binding".
  Value Create(const Path& path, const Value& body, const Call& call = {});
  Value Update(const Path& object, const Value& body, const Call& call = {});

  // A null (`Value{}`) removes its key. metadata.uid or .resourceVersion makes it conditional.
  Value MergePatch(const Path& object, const Value& patch, const Call& call = {});

  // With a `uid`, only that object and no successor of the same name.
  void Delete(const Path& object, const std::string& uid = "", const Call& call = {});

  // Visits one consistent, current snapshot, holding a page at a time, and returns its resource
  // version. `call` applies to each page. The items have no kind or apiVersion.
  std::string List(const Path& collection, const Listing& listing,
                   const std::function<void(const Value&)>& visit, const Call& call = {});

  // Any request. Returns the body of a 2xx answer.
  std::string Send(const Request& request, const Call& call = {});
  std::string GetRaw(const Path& path, const Call& call = {}) { return Send({"GET", path}, call); }

  // A GET whose answer is handed over line by line, until the server ends it. `call.timeout` is
  // the longest silence, and nothing is repeated once `opened` has been called.
  void Stream(const Path& path, const std::function<void()>& opened,
              const std::function<void(std::string_view)>& line, const Call& call);

  // Makes calls in progress, and all later ones, fail at once.
  void Shutdown();

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace aliquot::kube::api
