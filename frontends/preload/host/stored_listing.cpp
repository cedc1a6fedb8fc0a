#include "frontends/preload/host/stored_listing.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "cache/work_lock.hpp"
#include "formats/tree/file_tree.hpp"
#include "runtime/dataset/cached_image.hpp"

namespace forebay::preload {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNoun = "list of files";

std::string name_for(const fs::path& root) {
  return fmt::format("{:016x}{}", checksum(root.string()), kListingSuffix);
}

std::shared_ptr<const Listing> load_listing(const Context& context, const fs::path& root) {
  CachedImage image(context.cache(), name_for(root), kNoun);
  std::optional<Listing> listing;
  const auto adopt = [&] { return (listing = Listing::open(image.release())).has_value(); };
  return image.load(adopt, *context.notes) ? std::make_shared<Listing>(std::move(*listing))
                                           : nullptr;
}

std::shared_ptr<const Listing> make_listing(const Context& context, const fs::path& root) {
  const CacheDirectory* const cache = context.cache();
  const auto is_excluded = [&](const fs::path& path) {
    std::error_code ignored;
    if (is_named_like_lmdb(path)) return !fs::is_directory(path, ignored);
    return cache != nullptr && path.filename() == cache->path().filename() &&
           fs::equivalent(path, cache->path(), ignored);
  };
  const Listing listing = list_file_tree(root, is_excluded, *context.notes);
  CachedImage image(cache, name_for(root), kNoun);
  image.make(
      listing.image().size(), [&] { copy_bytes(listing.image(), image.bytes().data()); },
      *context.notes);
  return std::make_shared<Listing>(Listing::open(image.release()).value());
}

}  // namespace

bool is_named_like_lmdb(const fs::path& file) {
  return file.extension() == ".mdb" || file.extension() == ".lmdb";
}

std::shared_ptr<const Listing> find_listing(const Context& context, const fs::path& root,
                                            const std::function<bool(const Listing&)>& is_fresh) {
  std::optional<WorkLock> lock;
  if (context.cache() != nullptr) {
    lock.emplace(*context.cache(), name_for(root),
                 "waiting for another process to list it, seconds", *context.notes);
  }
  const std::shared_ptr<const Listing> stored = load_listing(context, root);
  return stored && is_fresh(*stored) ? stored : make_listing(context, root);
}

void discard_listing(const Context& context, const fs::path& root) {
  if (context.cache() != nullptr) context.cache()->remove(name_for(root));
}

}  // namespace forebay::preload
