#pragma once

#include <string>
#include <vector>

namespace aliquot {

// Last first, as CLI11 takes them. It would read the word after "--flag=" as that flag's value.
inline std::vector<std::string> ArgumentsForCli11(std::vector<std::string> words) {
  std::vector<std::string> arguments;
  for (; !words.empty(); words.pop_back()) {
    std::string& word = words.back();
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      word.pop_back();
      arguments.emplace_back();
    }
    arguments.push_back(std::move(word));
  }
  return arguments;
}

}  // namespace aliquot
