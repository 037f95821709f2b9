// What a program was started with, and what it starts another with.
#pragma once

#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

namespace aliquot {

// The value of an environment variable, or "" if it is not set.
inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// As SIGHUP is under nohup.
inline bool IsIgnored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// An argv or an envp, with its closing null. It points into `texts`, which exec only reads.
inline std::vector<char*> ExecList(const std::vector<std::string>& texts) {
  std::vector<char*> list(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) list[i] = const_cast<char*>(texts[i].c_str());
  return list;
}

}  // namespace aliquot
