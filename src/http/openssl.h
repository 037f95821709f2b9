// Ownership of OpenSSL's objects, its errors as exceptions, and reading PEM.
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <vector>

namespace aliquot::http {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

// Unless `succeeded`, throws std::runtime_error with `problem` and OpenSSL's reason.
void Require(bool succeeded, const std::string& problem);

// Both throw std::runtime_error if there is none, or if one is damaged or cut short.
std::vector<Certificate> ReadCertificates(const std::string& pem);
Key ReadKey(const std::string& pem);

}  // namespace aliquot::http
