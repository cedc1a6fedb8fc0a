#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace forebay::remote {

// The parts of a URL, as they were written. Of these, `login` and `query` may be secret.
struct Url {
  // `text` must have a "://". In s3://, all that follows the bucket is the path.
  static Url parse(std::string_view text);

  [[nodiscard]] std::string origin() const { return scheme + "://" + host; }
  [[nodiscard]] std::string without_secrets() const { return origin() + path; }

  std::string scheme;
  std::string login;  // "user:password"
  std::string host;   // With its port.
  std::string path;   // Empty, or from its first slash.
  std::string query;
};

inline Url Url::parse(std::string_view text) {
  constexpr auto kNone = std::string_view::npos;
  Url url;
  url.scheme = lower_case(text.substr(0, text.find("://")));
  text.remove_prefix(url.scheme.size() + 3);
  const bool is_s3 = url.scheme == "s3";
  const auto host_end = [&](std::size_t from) {
    return std::min(text.find_first_of(is_s3 ? "/" : "/?#", from), text.size());
  };

  // People leave slashes in passwords unescaped. A colon with no port after it gives that away.
  const std::string_view start = text.substr(0, host_end(0));
  const std::size_t colon = start.starts_with('[') ? kNone : start.find(':');
  const bool has_password =
      colon != kNone && (is_s3 || colon + 1 == start.size() ||
                         start.find_first_not_of("0123456789", colon + 1) != kNone);
  const std::size_t first_at = has_password ? text.find('@', colon) : start.find('@');
  if (first_at != kNone) {
    url.login = text.substr(0, text.rfind('@', host_end(first_at)));
    text.remove_prefix(url.login.size() + 1);
  }

  url.host = text.substr(0, host_end(0));
  text.remove_prefix(url.host.size());
  if (!is_s3) text = text.substr(0, text.find('#'));
  url.path = text.substr(0, is_s3 ? kNone : text.find('?'));
  if (url.path.size() < text.size()) url.query = text.substr(url.path.size() + 1);
  return url;
}

// Escapes every byte but letters, digits, "-._~" and those in `kept`.
inline std::string percent_encoded(std::string_view text, std::string_view kept = "") {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (kPlain.find(letter) != std::string_view::npos ||
        kept.find(letter) != std::string_view::npos) {
      encoded += letter;
    } else {
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

// A percent sign without two digits stands for itself.
inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                           std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace forebay::remote
