#include "base/url.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace forebay {

Url Url::parse(std::string_view text) {
  constexpr auto kNone = std::string_view::npos;
  Url url;
  url.scheme = lower_case(text.substr(0, text.find("://")));
  text.remove_prefix(url.scheme.size() + 3);
  const bool is_key = url.scheme == "s3" || url.scheme == "hf";
  const auto host_end = [&](std::size_t from) {
    return std::min(text.find_first_of(is_key ? "/" : "/?#", from), text.size());
  };

  // People leave slashes in passwords unescaped. A colon not followed by a port marks a password.
  const std::string_view start = text.substr(0, host_end(0));
  const std::size_t colon = start.starts_with('[') ? kNone : start.find(':');
  const bool has_password =
      colon != kNone && (is_key || colon + 1 == start.size() ||
                         start.find_first_not_of("0123456789", colon + 1) != kNone);
  const std::size_t first_at = has_password ? text.find('@', colon) : start.find('@');
  if (first_at != kNone) {
    url.login = text.substr(0, text.rfind('@', host_end(first_at)));
    text.remove_prefix(url.login.size() + 1);
  }

  url.host = text.substr(0, host_end(0));
  text.remove_prefix(url.host.size());
  if (!is_key) text = text.substr(0, text.find('#'));
  url.path = text.substr(0, is_key ? kNone : text.find('?'));
  if (url.path.size() < text.size()) url.query = text.substr(url.path.size() + 1);
  return url;
}

bool is_url(std::string_view name) {
  const std::size_t divider = name.find("://");
  return divider != std::string_view::npos && name.find('/') == divider + 1;
}

std::string without_secrets(std::string_view name) {
  return is_url(name) ? Url::parse(name).without_secrets() : std::string(name);
}

std::string redacted(std::string_view text) {
  std::string safe;
  for (std::size_t divider = 0; (divider = text.find("://")) != std::string_view::npos;) {
    std::size_t start = divider;
    while (start > 0 && std::isalnum(static_cast<unsigned char>(text[start - 1])) != 0) --start;
    // The URL ends at a blank, and excludes the sentence's punctuation.
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n", divider));
    const std::size_t end = word.find_last_not_of(".,:;'\"`)]") + 1;
    const std::string_view written = text.substr(start, end - start);
    const Url url = Url::parse(written);
    safe += text.substr(0, start);
    safe += url.login.empty() && url.query.empty() ? std::string(written) : url.without_secrets();
    text.remove_prefix(end);
  }
  return safe.append(text);
}

}  // namespace forebay
