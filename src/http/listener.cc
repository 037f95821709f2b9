#include "http/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace aliquot::http {
namespace {

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

[[noreturn]] void Fail(const std::string& address, const std::string& reason) {
  throw std::runtime_error("cannot listen on \"" + address + "\": " + reason);
}

void SetOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

// The socket, or -1 with errno set.
int Listen(const addrinfo& where) {
  const int result = socket(where.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (result < 0) return -1;
  SetOption(result, SOL_SOCKET, SO_REUSEADDR, 1);
  if (where.ai_family == AF_INET6) SetOption(result, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(result, where.ai_addr, where.ai_addrlen) == 0 && listen(result, SOMAXCONN) == 0) {
    return result;
  }
  const int error = errno;
  close(result);
  errno = error;
  return -1;
}

std::pair<std::string, std::string> HostAndPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos) Fail(address, "expected HOST:PORT or :PORT");
  std::string host = address.substr(0, colon);
  std::string port = address.substr(colon + 1);
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc() || end != port.data() + port.size()) {
    Fail(address, "the port must be a number from 0 to 65535");
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {host, port};
}

bool IsLoopback(const Address& peer) {
  if (peer.any.sa_family == AF_INET) return ntohl(peer.v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
  const in6_addr& v6 = peer.v6.sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&v6) ||
         (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
}

}  // namespace

Listener::Listener(const std::string& address) {
  const auto [host, port] = HostAndPort(address);
  const bool everywhere = host.empty() || host == "0.0.0.0" || host == "::";

  addrinfo hints{};
  hints.ai_flags = AI_PASSIVE | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int status = getaddrinfo(everywhere ? nullptr : host.c_str(), port.c_str(), &hints, &first);
  if (status != 0) Fail(address, gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, freeaddrinfo);

  // IPv6's wildcard serves both families. Of a name's addresses, IPv4 is the one that all can
  // reach.
  const int preferred = everywhere ? AF_INET6 : AF_INET;
  std::vector<const addrinfo*> candidates;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    candidates.insert(each->ai_family == preferred ? candidates.begin() : candidates.end(), each);
  }
  for (const addrinfo* candidate : candidates) {
    socket_ = Listen(*candidate);
    if (socket_ >= 0 || errno == EADDRINUSE) break;
  }
  if (socket_ < 0) Fail(address, std::generic_category().message(errno));

  Address bound{};
  socklen_t size = sizeof bound;
  getsockname(socket_, &bound.any, &size);
  port_ = ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
}

Listener::~Listener() { close(socket_); }

Listener::Peer Listener::Accept() const {
  Address peer{};
  socklen_t size = sizeof peer;
  const int accepted = accept4(socket_, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (accepted < 0) return {};
  SetOption(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  return {accepted, IsLoopback(peer)};
}

void Listener::Shut() const { shutdown(socket_, SHUT_RDWR); }

}  // namespace aliquot::http
