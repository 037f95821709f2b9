#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace aliquot::kube::api {

// A call that failed. The message names the request and the cause.
class Error : public std::runtime_error {
 public:
  enum class Outcome : uint8_t {
    kNotDone,  // Never sent, or refused: nothing has changed and nothing will.
    kUnknown,  // The server may have done it, or may do it yet.
  };

  Error(const std::string& message, Outcome outcome, int status = 0, std::string reason = "",
        std::chrono::milliseconds retry_after = {})
      : std::runtime_error(message),
        outcome_(outcome),
        status_(status),
        reason_(std::move(reason)),
        retry_after_(retry_after) {}

  Outcome outcome() const { return outcome_; }
  int status() const { return status_; }                 // HTTP's, or 0 without an answer.
  const std::string& reason() const { return reason_; }  // Such as "AlreadyExists", or empty.
  std::chrono::milliseconds retry_after() const { return retry_after_; }  // The server's wish.

  bool not_found() const { return status_ == 404; }
  bool conflict() const { return status_ == 409; }

 private:
  Outcome outcome_;
  int status_;
  std::string reason_;
  std::chrono::milliseconds retry_after_;
};

// Settings or credentials that cannot be used. The message names the file and the field.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace aliquot::kube::api
