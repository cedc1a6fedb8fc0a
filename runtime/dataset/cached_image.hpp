#pragma once

#include <functional>

#include "cache/directory.hpp"

namespace forebay {

// Something that took a scan to make, mapped from its file in the cache; or from scratch memory, if
// the cache cannot keep it.
class CachedImage {
 public:
  // `noun` is for messages: "index". `cache` may be null.
  CachedImage(const CacheDirectory* cache, std::string name, std::string_view noun)
      : cache_(cache), name_(std::move(name)), noun_(noun) {}

  // Whether the cache has it, and `adopt` finds bytes() sound.
  bool load(const std::function<bool()>& adopt, Notes& notes);
  // `write` fills bytes(). Throws Error.
  void make(std::uint64_t size_bytes, const std::function<void()>& write, Notes& notes);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return mapping_.bytes(); }
  [[nodiscard]] Mapping release() { return std::move(mapping_); }
  // As Mapping::drop_pages(). It must not outlive this.
  [[nodiscard]] std::function<void()> page_dropper() const {
    return [this] { mapping_.drop_pages(); };
  }

 private:
  const CacheDirectory* cache_;
  std::string name_;
  std::string_view noun_;
  CacheFile file_;  // So that it is not evicted.
  Mapping mapping_;
};

}  // namespace forebay
