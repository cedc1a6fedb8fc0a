#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace forebay::remote {

// The first of these environment variables that is not blank.
inline std::string first_env_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && !trimmed(value).empty()) return std::string(trimmed(value));
  }
  return "";
}

// Strips an ETag's quotes and "W/", which differ between listings and headers.
inline std::string_view bare_etag(std::string_view etag) {
  return trimmed(etag.substr(etag.starts_with("W/") ? 2 : 0), "\"");
}

}  // namespace forebay::remote
