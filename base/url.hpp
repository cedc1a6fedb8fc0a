#pragma once

#include <string>
#include <string_view>

namespace forebay {

// The parts of a URL, as written. `login` and `query` may be secret. Unlike a conforming parser,
// parse() accepts anything, because secrets must be removed from malformed URLs too.
struct Url {
  // `text` must have a "://". In s3:// and hf://, all that follows the host is the path.
  static Url parse(std::string_view text);

  [[nodiscard]] std::string origin() const { return scheme + "://" + host; }
  [[nodiscard]] std::string without_secrets() const { return origin() + path; }

  std::string scheme;
  std::string login;  // "user:password"
  std::string host;   // With its port.
  std::string path;   // Empty, or from its first slash.
  std::string query;
};

// Whether a name is meant as a URL: it has "://" before any other slash.
bool is_url(std::string_view name);

// A URL without its login and query, to show or to store; any other name as it is.
std::string without_secrets(std::string_view name);

// Applies without_secrets() to each URL in `text`.
std::string redacted(std::string_view text);

}  // namespace forebay
