// Self-signed server certificates. Each is its own authority, so no key can sign for another name.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace aliquot::tls {

using Time = std::chrono::sys_seconds;
using Names = std::set<std::string>;  // As in "DNS:example.org" and "IP:127.0.0.1".

struct Identity {
  std::string certificate;  // PEM.
  std::string key;          // PEM. Empty for a member of a bundle.
  Names names;
  Time expiry;
};

// Throws std::runtime_error if one is neither a DNS name nor an IP address.
Names ParseNames(const std::vector<std::string>& names);

Identity Issue(const Names& names, Time now, std::chrono::seconds lifetime);

// None unless both are whole and belong together.
std::optional<Identity> ReadIdentity(const std::string& certificate, const std::string& key);

// Empty if it is damaged.
std::vector<Identity> ReadBundle(const std::string& pem);

}  // namespace aliquot::tls
