#include "kube/api/client.h"

#include "kube/api/transport.h"
#include "kube/api/waiting.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::kube::api {
namespace {

using namespace std::chrono_literals;
using Failure = Exchange::Failure;
using Outcome = Error::Outcome;

// The reason of an Error whose answer passed a limit of ours.
constexpr const char* kTooLarge = "AnswerTooLarge";

std::string Title(const Request& request) {
  const std::string path = request.path.text();
  return request.method + " " + path.substr(0, path.find('?'));
}

Outcome OutcomeIf(bool may_be_done, const Request& request) {
  return may_be_done && request.method != "GET" ? Outcome::kUnknown : Outcome::kNotDone;
}

// A server error may follow the write, or come from a proxy that lost patience with it.
bool MayBeDone(const Exchange& exchange) {
  const bool refused = exchange.status >= 300 && exchange.status < 500 && exchange.status != 408;
  return exchange.sent && !refused;
}

bool WorthRepeating(const Exchange& exchange, bool harmless) {
  if (exchange.failure == Failure::kTooLarge || exchange.failure == Failure::kCredentials)
    return false;
  if (MayBeDone(exchange)) return harmless;
  return !exchange.sent || exchange.status == 401 || exchange.status == 429;
}

Error Explain(const Request& request, const Exchange& exchange, Outcome outcome) {
  std::string cause = exchange.cause;
  std::string reason = exchange.failure == Failure::kTooLarge ? kTooLarge : "";
  const int status = exchange.status >= 300 ? exchange.status : 0;
  if (status != 0) {
    constexpr size_t kLongest = 2048;
    try {
      const Value answer = ParseApiJson(exchange.body);
      reason = Field(answer)["reason"].Text();
      cause = Field(answer)["message"].Text().substr(0, kLongest);
    } catch (const BadInput&) {  // A proxy's page.
      const std::string_view text = placement::Trim(exchange.body);
      cause = text.empty() ? "" : placement::Quoted(text.substr(0, text.find_first_of("\r\n")));
    }
    cause = std::to_string(status) + (cause.empty() ? "" : " ") + cause;
  }
  return {Title(request) + ": " + cause, outcome, status, reason, exchange.retry_after};
}

Value Parse(const Request& request, std::string_view body) {
  const Outcome outcome = OutcomeIf(true, request);
  try {
    Value answer = ParseApiJson(body);
    if (answer.kind == Value::Kind::kMap) return answer;
    throw Error(Title(request) + ": the answer is not an object", outcome);
  } catch (const NotJson&) {
    throw Error(Title(request) + ": the answer is not JSON", outcome);
  } catch (const BadInput& bad) {
    throw Error(Title(request) + ": the answer is unusable: " + bad.what(), outcome, 0, kTooLarge);
  }
}

Value Ask(Client& client, const Request& request, const Call& call) {
  return Parse(request, client.Send(request, call));
}

// Halves `size` until the page is within our limits, so that large objects cannot block a list.
Value GetPage(Client& client, const Path& path, int& size, const Call& call) {
  for (;; size /= 2) {
    try {
      return client.Get(path.With("limit", std::to_string(size)), call);
    } catch (const Error& error) {
      if (error.reason() != kTooLarge || size <= 1) throw;
    }
  }
}

}  // namespace

class Client::Session {
 public:
  Session(Config settings, ClientOptions options)
      : config(std::move(settings)),
        credentials_(config),
        transport_(config, std::move(options.user_agent)),
        limiter_(options.qps, options.burst) {}

  std::string Run(const Request& request, const Call& call, const Receiver* receiver = nullptr) {
    std::stop_source either;
    const auto forward = [&] { either.request_stop(); };
    const std::stop_callback by_caller(call.stop, forward);
    const std::stop_callback by_shutdown(shutdown.get_token(), forward);
    const std::stop_token stop = either.get_token();

    const Clock::time_point deadline = Clock::now() + call.timeout;
    Backoff backoff(100ms, 5s);
    bool may_be_done = false;  // By any attempt so far.
    int rejections = 0;
    for (int attempt = 1;; ++attempt) {
      Exchange exchange = Attempt(request, deadline, stop, receiver);
      const bool accepted = exchange.status / 100 == 2;
      if (accepted && exchange.failure == Failure::kNone) return std::move(exchange.body);
      may_be_done |= MayBeDone(exchange);
      rejections += exchange.status == 401 ? 1 : 0;  // Credentials are renewed once.

      const bool harmless = (request.method == "GET" || call.idempotent) && !(receiver && accepted);
      const Clock::time_point next = Clock::now() + std::max(backoff.Next(), exchange.retry_after);
      if (attempt >= call.attempts || rejections > 1 || !WorthRepeating(exchange, harmless) ||
          next >= deadline || !SleepUntil(next, stop)) {
        throw Explain(request, exchange, OutcomeIf(may_be_done, request));
      }
    }
  }

  const Config config;
  std::stop_source shutdown;

 private:
  Exchange Attempt(const Request& request, Clock::time_point deadline, const std::stop_token& stop,
                   const Receiver* receiver) {
    const auto turn = limiter_.Reserve(Clock::now(), deadline);
    if (!turn) return {Failure::kTimeout, "the limit on requests per second leaves it no time"};
    if (!SleepUntil(*turn, stop)) return {Failure::kStopped, "stopped"};
    std::shared_ptr<const Secrets> secrets;
    try {
      secrets = credentials_.Current(deadline, stop);
    } catch (const ConfigError& error) {
      return {Failure::kCredentials, error.what()};
    }
    Exchange exchange = transport_.Perform(request, *secrets, deadline, stop, receiver);
    if (exchange.status == 401 || exchange.failure == Failure::kCredentials)
      credentials_.Doubt(secrets);
    return exchange;
  }

  Credentials credentials_;
  Transport transport_;
  RateLimiter limiter_;
};

Client::Client(Config config, ClientOptions options)
    : session_(std::make_unique<Session>(std::move(config), std::move(options))) {}

Client::~Client() = default;

const Config& Client::config() const { return session_->config; }

void Client::Shutdown() { session_->shutdown.request_stop(); }

std::string Client::Send(const Request& request, const Call& call) {
  return session_->Run(request, call);
}

Value Client::Get(const Path& object, const Call& call) {
  return Ask(*this, {"GET", object}, call);
}

std::optional<Value> Client::Find(const Path& object, const Call& call) {
  try {
    return Get(object, call);
  } catch (const Error& error) {
    // A proxy's 404, which has no reason, says nothing about the object.
    if (error.not_found() && error.reason() == "NotFound") return std::nullopt;
    throw;
  }
}

Value Client::Create(const Path& path, const Value& body, const Call& call) {
  return Ask(*this, {"POST", path, ToJson(body)}, call);
}

Value Client::Update(const Path& object, const Value& body, const Call& call) {
  return Ask(*this, {"PUT", object, ToJson(body)}, call);
}

Value Client::MergePatch(const Path& object, const Value& patch, const Call& call) {
  return Ask(*this, {"PATCH", object, ToJson(patch), "application/merge-patch+json"}, call);
}

void Client::Delete(const Path& object, const std::string& uid, const Call& call) {
  const Value options = Value::Map({{"preconditions", Value::Map({{"uid", Value::String(uid)}})}});
  Send({"DELETE", object, uid.empty() ? "" : ToJson(options)}, call);
}

std::string Client::List(const Path& collection, const Listing& listing,
                         const std::function<void(const Value&)>& visit, const Call& call) {
  const Path selected = collection.With("labelSelector", listing.selector.labels)
                            .With("fieldSelector", listing.selector.fields);
  int size = listing.page_size;
  std::string next;
  std::string version;
  do {
    const Value page = GetPage(*this, selected.With("continue", next), size, call);
    try {
      version = Field(page)["metadata"]["resourceVersion"].RequiredName();
      next = Field(page)["metadata"]["continue"].Text();
    } catch (const BadInput& bad) {
      throw Error(Title({"GET", collection}) + ": not a list: " + bad.what(), Outcome::kNotDone);
    }
    for (const Member& member : page.members()) {
      if (member.key != "items") continue;
      for (const Member& item : member.value.members()) visit(item.value);
    }
  } while (!next.empty());
  return version;
}

void Client::Stream(const Path& path, const std::function<void()>& opened,
                    const std::function<void(std::string_view)>& line, const Call& call) {
  const Request request{"GET", path};
  std::string partial;
  const auto received = [&](std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
      line(partial.append(bytes.substr(0, end)));
      partial.clear();
      bytes.remove_prefix(end + 1);
    }
    if (partial.append(bytes).size() > kMaxAnswerBytes) {
      throw Error(Title(request) + ": a line is too long", Outcome::kNotDone, 0, kTooLarge);
    }
  };
  const Receiver receiver{opened ? opened : [] {}, received, call.timeout};
  session_->Run(request, call, &receiver);
  if (!partial.empty()) line(partial);
}

}  // namespace aliquot::kube::api
