#pragma once

#include <chrono>
#include <span>
#include <string_view>

struct ssl_st;
struct ssl_ctx_st;

namespace aliquot::http {

using Clock = std::chrono::steady_clock;

// Blocking reads and writes with a deadline, in the clear or through TLS. It borrows a
// non-blocking socket, and its thread must have SIGPIPE blocked.
class Stream {
 public:
  explicit Stream(int socket) : socket_(socket) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // For all calls from now on, together.
  void Allow(Clock::duration time) { deadline_ = Clock::now() + time; }
  bool late() const { return Clock::now() >= deadline_; }

  // Waits for the first byte. False if one came and cannot start a handshake.
  bool MayBeTls();
  bool Handshake(ssl_ctx_st* context);
  bool verified() const;

  // Zero at the end, after an error and when late.
  size_t Read(std::span<char> into);
  bool Write(std::string_view bytes);

  // Ends our side and discards what still comes. Closing a socket that has unread bytes resets the
  // connection, and the client might never see why it was refused.
  void Finish();

 private:
  bool Wait(short events) const;

  // After a call that made no progress: waits, and says whether to call again.
  bool RetryPlain(short events) const;
  bool RetryTls(int result);

  const int socket_;
  ssl_st* tls_ = nullptr;
  bool tls_failed_ = false;
  Clock::time_point deadline_;
};

}  // namespace aliquot::http
