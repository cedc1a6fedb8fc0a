#include "frontends/preload/host/stored_listing.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "forebay/error.hpp"
#include "formats/tree/file_tree.hpp"

namespace forebay::preload {
namespace {

namespace fs = std::filesystem;

std::string name_for(const fs::path& root) {
  return fmt::format("{:016x}{}", checksum(root.string()), kListingSuffix);
}

}  // namespace

bool is_named_like_lmdb(const fs::path& file) {
  return file.extension() == ".mdb" || file.extension() == ".lmdb";
}

std::shared_ptr<const Listing> load_listing(const Context& context, const fs::path& root) {
  try {
    const auto file =
        context.cache() != nullptr ? context.cache()->find(name_for(root)) : std::nullopt;
    if (!file) return nullptr;
    // The mapping holds the file's lock.
    if (auto listing = Listing::open(Mapping::of_file(file->fd.get(), file->size_bytes))) {
      return std::make_shared<Listing>(std::move(*listing));
    }
    context.notes->warn(fmt::format(
        "{} is damaged, or from another release; listing the files again", file->path.string()));
  } catch (const Error& error) {
    context.notes->warn(fmt::format("{}; listing the files again", error.what()));
  }
  return nullptr;
}

std::shared_ptr<const Listing> make_listing(const Context& context, const fs::path& root) {
  const CacheDirectory* const cache = context.cache();
  const auto is_excluded = [&](const fs::path& path) {
    std::error_code ignored;
    if (is_named_like_lmdb(path)) return !fs::is_directory(path, ignored);
    return cache != nullptr && path.filename() == cache->path().filename() &&
           fs::equivalent(path, cache->path(), ignored);
  };
  auto listing = std::make_shared<const Listing>(list_file_tree(root, is_excluded, *context.notes));
  if (cache == nullptr) return listing;
  try {
    CacheFile file = cache->reserve_temporary(listing->image().size());
    file.allocate(0, file.size_bytes);
    Mapping image = Mapping::of_file(file.fd.get(), file.size_bytes);
    // Not flushed: if a crash tears it, its checksum fails and it is made again.
    copy_bytes(listing->image(), image.data());
    cache->publish(file, name_for(root));
    return std::make_shared<Listing>(Listing::open(std::move(image)).value());
  } catch (const Error& error) {
    context.notes->note(
        fmt::format("the list of files is not kept for the next run: {}", error.what()));
    return listing;
  }
}

void discard_listing(const Context& context, const fs::path& root) {
  if (context.cache() != nullptr) context.cache()->remove(name_for(root));
}

}  // namespace forebay::preload
