#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace forebay::test {

// Sets variables, as in "RANK=1 WORLD_SIZE=2", for as long as it lasts.
class Environment {
 public:
  explicit Environment(const std::string& settings) {
    std::istringstream words(settings);
    for (std::string word; words >> word;) {
      names_.push_back(word.substr(0, word.find('=')));
      ::setenv(names_.back().c_str(), word.substr(word.find('=') + 1).c_str(), 1);
    }
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() {
    for (const std::string& name : names_) ::unsetenv(name.c_str());
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace forebay::test
