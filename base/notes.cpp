#include "base/notes.hpp"

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"

namespace forebay {

void Notes::note(const std::string& text) {
  if (const std::string safe = safe_message(text); add(safe)) log(safe);
}

void Notes::warn(const std::string& text) {
  if (const std::string safe = safe_message(text); add(safe)) show(safe);
}

std::vector<std::string> Notes::all() const {
  const std::lock_guard lock(mutex_);
  return texts_;
}

void Notes::show(const std::string& warning) {
  std::fprintf(stderr, "forebay: warning: %s\n", warning.c_str());
}

bool Notes::add(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (std::find(texts_.begin(), texts_.end(), text) != texts_.end()) return false;
  texts_.push_back(text);
  return is_news(text);
}

}  // namespace forebay
