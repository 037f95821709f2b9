#include "http/conversation.h"

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "http/router.h"
#include "http/stream.h"

namespace aliquot::http {
namespace {

namespace wire = boost::beast::http;
using Parser = wire::request_parser<wire::string_body>;

constexpr size_t kPieceBytes = size_t{64} << 10U;
constexpr auto kLinger = std::chrono::seconds(2);

// Ends the connection, since the rest of the request is unread.
struct Refused {
  Response response;
};
struct Gone {};

[[noreturn]] void Refuse(int status, std::string line) {
  throw Refused{Response::Text(status, std::move(line))};
}

// A body's part of Limits::buffered_bytes. Bytes count as they arrive, not as they are announced.
class Claim {
 public:
  explicit Claim(const Conversation& owner) : owner_(owner) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { owner_.buffered_bytes -= held_; }

  void GrowTo(size_t body_bytes) {
    if (body_bytes <= kPieceBytes + held_) return;
    const size_t more = body_bytes - kPieceBytes - held_;
    held_ += more;
    if (owner_.buffered_bytes.fetch_add(more) + more > owner_.options.limits.buffered_bytes) {
      Refuse(503, "too many large requests at once: try again");
    }
  }

 private:
  const Conversation& owner_;
  size_t held_ = 0;
};

class Speaker {
 public:
  explicit Speaker(const Conversation& with) : with_(with), stream_(with.socket) {}

  void Run() {
    try {
      if (with_.options.tls) Secure();
      while (AwaitRequest() && Exchange()) {
      }
    } catch (const Refused& refused) {
      Send(refused.response, /*keep_alive=*/false);
    } catch (const Gone&) {
      return;
    }
    stream_.Allow(kLinger);
    stream_.Finish();
  }

 private:
  const Limits& limits() const { return with_.options.limits; }

  void Secure() {
    stream_.Allow(limits().transfer);
    if (!stream_.MayBeTls()) Refuse(400, "this port speaks HTTPS");
    with_.enter(Phase::kTransferring);
    if (!stream_.Handshake(with_.options.tls->context().get())) throw Gone{};
  }

  bool Receive() {
    const auto room = input_.prepare(kPieceBytes);
    const size_t count = stream_.Read({static_cast<char*>(room.data()), room.size()});
    input_.commit(count);
    return count > 0;
  }

  bool AwaitRequest() {
    if (!with_.enter(Phase::kIdle)) return false;
    stream_.Allow(limits().idle);
    if (input_.size() == 0 && !Receive()) throw Gone{};
    with_.enter(Phase::kTransferring);
    return true;
  }

  // Gives the parser the next bytes, and returns how many it took.
  size_t Feed(Parser& parser, size_t max_body) {
    boost::beast::error_code error = wire::error::need_more;
    const size_t taken = input_.size() == 0 ? 0 : parser.put(input_.data(), error);
    input_.consume(taken);
    if (error == wire::error::need_more) {
      if (input_.size() > limits().header_bytes) RefuseLongHeader();
      if (Receive()) return taken;
      if (stream_.late()) Refuse(408, "the request took too long to arrive");
      Refuse(400, "the request is cut short");
    }
    if (error == wire::error::header_limit) RefuseLongHeader();
    if (error == wire::error::body_limit) throw Refused{TooLarge(max_body)};
    if (error) Refuse(400, "malformed request: " + error.message());
    return taken;
  }

  [[noreturn]] void RefuseLongHeader() const {
    Refuse(431, "the header is longer than " + std::to_string(limits().header_bytes) + " bytes");
  }

  Request ReadHeader(Parser& parser) {
    stream_.Allow(limits().transfer);
    parser.header_limit(static_cast<uint32_t>(limits().header_bytes));
    parser.body_limit(UINT64_MAX);  // Until the route is known.
    for (size_t size = 0; !parser.is_header_done();) {
      size += Feed(parser, 0);
      if (size > limits().header_bytes) RefuseLongHeader();
    }
    const auto& header = parser.get();
    if (header.count(wire::field::transfer_encoding) > 0 && !parser.chunked()) {
      Refuse(400, "malformed request: the only Transfer-Encoding is chunked");
    }

    Request request;
    request.method = header.method_string();
    const std::string_view target = header.target();
    request.path = target.substr(0, target.find('?'));
    if (request.path.size() < target.size()) request.query = target.substr(request.path.size() + 1);
    for (const auto& field : header) {
      std::string name(field.name_string());
      for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
      request.headers.emplace_back(std::move(name), field.value());
    }
    request.loopback = with_.loopback;
    request.verified = stream_.verified();
    return request;
  }

  std::string ReadBody(Parser& parser, size_t max_body, Claim& claim) {
    if (parser.content_length().value_or(0) > max_body) throw Refused{TooLarge(max_body)};
    stream_.Allow(limits().transfer);
    if (boost::beast::iequals(parser.get()[wire::field::expect], "100-continue")) {
      stream_.Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    parser.body_limit(max_body);
    parser.eager(true);
    while (!parser.is_done()) {
      Feed(parser, max_body);
      claim.GrowTo(parser.get().body().size());
    }
    return std::move(parser.get().body());
  }

  // Says whether the connection can carry another request.
  bool Exchange() {
    head_only_ = false;
    Parser parser;
    Request request = ReadHeader(parser);
    head_only_ = request.method == "HEAD";
    const bool keep_alive = parser.keep_alive() && parser.get().version() >= 11;

    const auto found = FindRoute(with_.options.routes, request);
    if (const auto* refusal = std::get_if<Response>(&found)) {
      return Send(*refusal, keep_alive && parser.is_done());
    }
    const Route& route = *std::get<const Route*>(found);
    Claim claim(with_);
    if (!parser.is_done()) request.body = ReadBody(parser, route.max_body, claim);

    with_.enter(Phase::kHandling);
    const Response response = Handle(route, request);
    const bool serving = with_.enter(Phase::kTransferring);
    return Send(response, keep_alive && serving);
  }

  // Returns `keep_alive`, or false if the client is gone.
  bool Send(const Response& response, bool keep_alive) {
    const auto status = static_cast<unsigned>(response.status);
    const bool has_body = status != 204 && status != 304;
    wire::fields fields;
    if (has_body) {
      fields.set(wire::field::content_type, response.content_type);
      fields.set(wire::field::content_length, std::to_string(response.body.size()));
      fields.set("X-Content-Type-Options", "nosniff");
    }
    if (!keep_alive) fields.set(wire::field::connection, "close");
    for (const auto& [name, value] : response.headers) fields.insert(name, value);

    // The header and the start of the body share a packet.
    std::string start =
        boost::beast::buffers_to_string(wire::fields::writer(fields, 11, status).get());
    const std::string_view body = has_body && !head_only_ ? response.body : std::string_view();
    const std::string_view first = body.substr(0, kPieceBytes);
    start += first;
    stream_.Allow(limits().transfer);
    return stream_.Write(start) && stream_.Write(body.substr(first.size())) && keep_alive;
  }

  const Conversation& with_;
  Stream stream_;
  boost::beast::flat_buffer input_;
  bool head_only_ = false;
};

}  // namespace

void Converse(const Conversation& conversation) { Speaker(conversation).Run(); }

}  // namespace aliquot::http
