#pragma once

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "io/source.hpp"

namespace forebay {

// The start of the names of a dataset's files in the cache. Those of its other versions share the
// `family`.
struct CacheName {
  explicit CacheName(const Source::Identity& identity)
      : key(checksum(identity.version, checksum(identity.location))),
        family(fmt::format("{:016x}-", checksum(identity.location))),
        stem(fmt::format("{}{:016x}", family, key)) {}

  // From the name of one of those files.
  static std::string stem_in(const std::string& name) { return name.substr(0, 33); }
  static std::uint64_t key_in(std::string_view name) {
    return integer_in<std::uint64_t>(name.substr(std::min<std::size_t>(17, name.size()), 16), 16)
        .value_or(0);
  }

  std::uint64_t key;
  std::string family;
  std::string stem;
};

}  // namespace forebay
