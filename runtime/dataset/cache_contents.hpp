#pragma once

#include "cache/directory.hpp"

// What a cache directory holds, told from its files alone. Failures throw Error.
namespace forebay {

struct CachedFile {
  CacheDirectory::Listed listed;
  std::string kind;          // "index", "classes", "blocks", "unpacked", "files" or "tmp".
  std::string dataset{};     // Its full name; empty if no file tells.
  std::uint64_t blocks = 0;  // Of a resident set: those that it could hold, and those that it does.
  std::uint64_t filled_blocks = 0;
  std::string damage{};  // Empty unless some was found.
};

enum class Check { headers, every_byte };

// The least recently used first. Looking changes nothing, and does not count as use.
std::vector<CachedFile> list_cache(const CacheDirectory& cache, Check check, Notes& notes);

}  // namespace forebay
