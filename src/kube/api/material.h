// Reading the small files and texts that hold credentials.
#pragma once

#include <string>
#include <string_view>

namespace aliquot::kube::api {

// The largest kubeconfig, credential file or output of an exec plugin.
inline constexpr size_t kMaxCredentialBytes = size_t{16} << 20U;

// As UTF-8, however it was saved. Throws ConfigError.
std::string ReadSmallFile(const std::string& path);

// Without the white space around it. Throws ConfigError if it could not be a header's value.
std::string HeaderValue(std::string_view text, const std::string& what);

}  // namespace aliquot::kube::api
