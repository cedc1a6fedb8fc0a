#include "forebay_settings.hpp"

#include <algorithm>
#include <stdexcept>

namespace forebay_caffe {
namespace {

constexpr const char* kSpaces = " \t\r\n";
constexpr const char* kSeparators = " \t\r\n,";

[[noreturn]] void fail(std::size_t place, const std::string& cause) {
  throw std::runtime_error("param_str, at character " + std::to_string(place + 1) + ": " + cause +
                           "; write it as in \"cache=/mnt/pmem0 cache_size=64G\"");
}

}  // namespace

Settings parse_settings(const std::string& text) {
  const auto skip = [&](std::size_t from, const char* letters) {
    return std::min(text.find_first_not_of(letters, from), text.size());
  };
  const auto until = [&](std::size_t from, const char* letters) {
    return std::min(text.find_first_of(letters, from), text.size());
  };

  Settings settings;
  for (std::size_t start = skip(0, kSeparators); start < text.size();) {
    const std::string name = text.substr(start, until(start, " \t\r\n,=") - start);
    const std::size_t sign = skip(start + name.size(), kSpaces);
    if (name.empty() || text[sign] != '=')
      fail(start, "'" + name + "' is not followed by = and a value");

    std::size_t first = skip(sign + 1, kSpaces);
    std::size_t end = until(first, kSeparators);
    const bool is_quoted = text[first] == '"' || text[first] == '\'';
    if (is_quoted) {
      end = text.find(text[first], first + 1);
      if (end == std::string::npos) fail(first, "this quote is not closed");
      ++first;
    } else if (end == first || (first > sign + 1 && text.find('=', first) < end)) {
      fail(start, "'" + name + "' has no value");
    }
    settings.emplace_back(name, text.substr(first, end - first));
    start = skip(end + (is_quoted ? 1 : 0), kSeparators);
  }
  return settings;
}

}  // namespace forebay_caffe
