#include "formats/sidecar_indexes.hpp"

#include "forebay/error.hpp"

namespace forebay {
namespace {

// An empty stamp where there is no file.
std::vector<FileStamp> stamps_at(const Store& store, std::span<const std::string> paths) try {
  std::vector<FileStamp> stamps;
  for (const std::optional<Store::Entry>& entry : store.find(paths))
    stamps.push_back(entry && !entry->is_folder ? entry->stamp : FileStamp{});
  return stamps;
} catch (const DataError&) {
  return std::vector<FileStamp>(paths.size());  // Some servers deny access to a missing file.
}

}  // namespace

SidecarIndexes::SidecarIndexes(const FileSet& shards, std::initializer_list<Naming> namings) {
  if (!shards.store()) return;
  const auto* naming = namings.begin();
  std::vector<std::string> paths;
  if (namings.size() > 1) {
    for (const Naming each : namings) paths.push_back(each(shards.path(0)));
    const std::vector<FileStamp> stamps = stamps_at(*shards.store(), std::exchange(paths, {}));
    naming += std::ranges::find_if(stamps, &FileStamp::size) - stamps.begin();
    if (naming == namings.end()) return;
  }
  for (std::size_t shard = 0; shard < shards.size(); ++shard) {
    if (paths.emplace_back((*naming)(shards.path(shard))).empty()) return;
  }
  const std::vector<FileStamp> stamps = stamps_at(*shards.store(), paths);
  Listing::Builder builder(shards.name());
  for (std::size_t shard = 0; shard < shards.size(); ++shard)
    builder.add(paths[shard], stamps[shard]);
  Listing listing = builder.finish();
  if (listing.size_bytes() > 0)
    files_.emplace(shards.name(), shards.store(), "", std::move(listing));
}

Source::Identity SidecarIndexes::added_to(Source::Identity identity) const {
  // Not their paths, which depend on how the dataset was named.
  for (std::size_t shard = 0; files_ && shard < files_->size(); ++shard)
    identity.version += ' ' + std::to_string(files_->stamp(shard).key_at(""));
  return identity;
}

ShardScan::Inputs SidecarIndexes::inputs(std::size_t shard) const {
  if (!has(shard)) return {};
  return {std::to_string(files().extent(shard).size), files().stamp(shard).key_at("")};
}

}  // namespace forebay
