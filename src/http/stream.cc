#include "http/stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace aliquot::http {
namespace {

// OpenSSL takes any error that is left on the thread, such as a handler's, for the call's own.
template <typename... Arguments>
int CallTls(int (*function)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  ERR_clear_error();
  return function(arguments...);
}

}  // namespace

Stream::~Stream() { SSL_free(tls_); }

bool Stream::Wait(short events) const {
  while (!late()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    pollfd wanted{socket_, events, 0};
    const int ready = poll(&wanted, 1, std::max(0, static_cast<int>(left.count())));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
  return false;
}

bool Stream::RetryPlain(short events) const { return errno == EAGAIN && Wait(events); }

bool Stream::RetryTls(int result) {
  const int error = SSL_get_error(tls_, result);
  if (error == SSL_ERROR_WANT_READ) return Wait(POLLIN);
  if (error == SSL_ERROR_WANT_WRITE) return Wait(POLLOUT);
  tls_failed_ = error != SSL_ERROR_ZERO_RETURN;
  return false;
}

bool Stream::MayBeTls() {
  char first = 0;
  return !Wait(POLLIN) || recv(socket_, &first, 1, MSG_PEEK) != 1 || first == SSL3_RT_HANDSHAKE;
}

bool Stream::Handshake(ssl_ctx_st* context) {
  tls_ = context == nullptr ? nullptr : SSL_new(context);
  if (tls_ == nullptr || SSL_set_fd(tls_, socket_) != 1) return false;
  int result = 0;
  do {
    result = CallTls(SSL_accept, tls_);
  } while (result != 1 && RetryTls(result));
  return result == 1;
}

bool Stream::verified() const {
  return tls_ != nullptr && SSL_get0_peer_certificate(tls_) != nullptr &&
         SSL_get_verify_result(tls_) == X509_V_OK;
}

size_t Stream::Read(std::span<char> into) {
  while (!late()) {
    if (tls_ != nullptr) {
      size_t count = 0;
      const int result = CallTls(SSL_read_ex, tls_, into.data(), into.size(), &count);
      if (result == 1) return count;
      if (!RetryTls(result)) break;
    } else {
      const ssize_t count = recv(socket_, into.data(), into.size(), 0);
      if (count >= 0) return static_cast<size_t>(count);
      if (!RetryPlain(POLLIN)) break;
    }
  }
  return 0;
}

bool Stream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t count = 0;
    if (tls_ != nullptr) {
      if (tls_failed_) return false;
      const int result = CallTls(SSL_write_ex, tls_, bytes.data(), bytes.size(), &count);
      if (result != 1 && !RetryTls(result)) return false;
    } else if (const ssize_t sent = send(socket_, bytes.data(), bytes.size(), 0); sent >= 0) {
      count = static_cast<size_t>(sent);
    } else if (!RetryPlain(POLLOUT)) {
      return false;
    }
    bytes.remove_prefix(count);
  }
  return true;
}

void Stream::Finish() {
  if (tls_ != nullptr && !tls_failed_) CallTls(SSL_shutdown, tls_);
  shutdown(socket_, SHUT_WR);
  std::array<char, 65536> discarded;
  while (Wait(POLLIN) && recv(socket_, discarded.data(), discarded.size(), 0) > 0) {
  }
}

}  // namespace aliquot::http
