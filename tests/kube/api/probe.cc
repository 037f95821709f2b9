// The API client, driven by lines of JSON. Each command gets one line with the key "ok" or "error",
// and what happens in the background is printed as lines with the key "news".
#include <iostream>
#include <thread>

#include "kube/api/events.h"
#include "kube/api/lease.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::kube::api {
namespace {

const auto kText = Value::String;

void Print(const char* key, const Value& value) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::cout << ToJson(Value::Map({{key, value}})) << '\n' << std::flush;
}

void News(const char* kind, const std::string& name = "", const Value& detail = {}) {
  Print("news", Value::List({kText(kind), kText(name), detail}));
}

void LogLine(const std::string& line) { News("log", line); }

Duration Timeout(const Field& command) {
  return Duration(command["timeout_ms"].Integer(0, INT32_MAX, 25'000));
}

int Number(const Field& field, int absent) {
  return static_cast<int>(field.Integer(0, INT32_MAX, absent));
}

Value Describe(const LeaseState& state) {
  return Value::Map(
      {{"holder", kText(state.holder)}, {"term", Value::Number(static_cast<int64_t>(state.term))}});
}

Value AwaitSync(const Watcher& watcher, const Field& command) {
  const Clock::time_point deadline = Clock::now() + Timeout(command);
  while (!watcher.synced() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return Value::Boolean(watcher.synced());
}

class Probe {
 public:
  Value Do(const Field& command) {
    const std::string verb = command["do"].Text();
    if (verb == "connect") return Connect(command);
    if (verb == "list") return List(command);
    if (verb == "watch") return Watch(command);
    if (verb == "follow") return Follow(command);
    if (verb == "record") return Record(command);
    if (verb == "synced") return AwaitSync(*watcher_, command);
    if (verb == "barrier") return Value::Boolean(watcher_->Barrier(Timeout(command)));
    if (verb == "problem") return kText(watcher_->problem());
    if (verb == "lease") return Describe(follower_->state());
    if (verb == "flush") return Value::Boolean(recorder_->Flush(Timeout(command)));
    if (verb == "dropped") return Value::Number(static_cast<int64_t>(recorder_->dropped()));
    if (verb == "shut_down_on_input") {
      stopper_ = std::jthread([this] {
        std::string line;
        std::getline(std::cin, line);
        client_->Shutdown();
      });
    }
    return Ask(command["method"].Text(), command);
  }

  void JoinStopper() { stopper_ = {}; }

 private:
  Value Connect(const Field& command) {
    const std::string account = command["account"].Text();
    client_ = std::make_unique<Client>(
        account.empty() ? LoadConfig(command["kubeconfig"].Text(), command["context"].Text())
                        : LoadInClusterConfig(account),
        ClientOptions{.qps = 1.0 * Number(command["qps"], 0),
                      .burst = Number(command["burst"], 1)});
    return kText(client_->config().default_namespace);
  }

  Value Ask(const std::string& method, const Field& command) {
    Path path = Path::Raw(command["path"].Text());
    if (command["name"].present()) path = path / command["name"].Text();
    const Call call{Timeout(command), Number(command["attempts"], Call{}.attempts),
                    command["idempotent"].Boolean()};
    const Value body = ParseApiJson(command["body"].Text());
    if (method == "find") return client_->Find(path, call).value_or(Value{});
    if (method == "create") return client_->Create(path, body, call);
    if (method == "update") return client_->Update(path, body, call);
    if (method == "patch") return client_->MergePatch(path, body, call);
    if (method != "delete") return client_->Get(path, call);
    client_->Delete(path, command["uid"].Text(), call);
    return {};
  }

  Value List(const Field& command) {
    std::vector<Value> names;
    client_->List(
        Path::Raw(command["path"].Text()),
        {{command["labels"].Text(), command["fields"].Text()}, Number(command["page_size"], 500)},
        [&](const Value& item) { names.push_back(kText(Field(item)["metadata"]["name"].Text())); });
    return Value::List(names);
  }

  Value Watch(const Field& command) {
    const auto changed = [](const ObjectId& id, const Value& object) {
      if (id.name == "poison") throw std::runtime_error("cannot digest it");
      News(
          "changed", id.name,
          Value::List({kText(id.uid), kText(Field(object)["metadata"]["resourceVersion"].Text())}));
    };
    WatchHandler handler{changed,
                         [](const ObjectId& id) { News("removed", id.name, kText(id.uid)); },
                         [] { News("listed"); }};
    if (command["quiet"].Boolean()) handler.changed = {};
    watcher_ =
        std::make_unique<Watcher>(*client_, Path::Raw(command["path"].Text()), handler,
                                  WatchOptions{{command["labels"].Text()},
                                               Number(command["page_size"], 500),
                                               std::chrono::seconds(Number(command["renewal"], 60)),
                                               LogLine});
    return {};
  }

  Value Follow(const Field& command) {
    follower_ = std::make_unique<LeaseFollower>(*client_, command["namespace"].Text(),
                                                command["name"].Text(), LogLine);
    return AwaitSync(follower_->watcher(), command);
  }

  Value Record(const Field& command) {
    if (!recorder_) {
      recorder_ = std::make_unique<EventRecorder>(
          *client_,
          EventOptions{"probe", "here", static_cast<size_t>(Number(command["capacity"], 99)),
                       Duration(Number(command["interval_ms"], 3'600'000)), LogLine});
    }
    const std::string in_namespace = command["namespace"].Text();
    recorder_->Record({in_namespace.empty() ? "Node" : "Pod", in_namespace, command["name"].Text(),
                       command["uid"].Text(), true, "Waiting", command["message"].Text()});
    return {};
  }

  std::unique_ptr<Client> client_;
  std::unique_ptr<Watcher> watcher_;
  std::unique_ptr<LeaseFollower> follower_;
  std::unique_ptr<EventRecorder> recorder_;
  std::jthread stopper_;
};

void Serve() {
  Probe probe;
  for (std::string line; std::getline(std::cin, line); probe.JoinStopper()) {
    try {
      const Value command = ParseApiJson(line);
      Print("ok", probe.Do(Field(command)));
    } catch (const Error& error) {
      const bool unknown = error.outcome() == Error::Outcome::kUnknown;
      Print("error", Value::List({kText(error.what()), kText(unknown ? "unknown" : "not done"),
                                  Value::Number(error.status()), kText(error.reason())}));
    } catch (const ConfigError& error) {
      Print("error", Value::List({kText(error.what()), kText("config"), Value::Number(0), {}}));
    }
  }
}

}  // namespace
}  // namespace aliquot::kube::api

int main() {
  std::cin.tie(nullptr);
  aliquot::kube::api::Serve();
}
