#include "runtime/dataset/cache_contents.hpp"

#include <fmt/core.h>

#include <map>

#include "base/checksum.hpp"
#include "cache/resident_layout.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/survey/class_table.hpp"
#include "formats/survey/survey.hpp"
#include "runtime/dataset/cache_name.hpp"

namespace forebay {
namespace {

// Whether the file is sound, as far as it was looked at.
bool inspect(CachedFile& file, const Mapping& image, bool is_thorough) try {
  const std::string& name = file.listed.name;
  const std::uint64_t key = CacheName::key_in(name);
  const auto drop_pages = [&] { image.drop_pages(); };
  if (file.kind == "index") {
    const std::optional<Index> index = Index::open(image.bytes(), key, drop_pages);
    if (index) file.dataset = Survey::parse(index->attachment()).full_name;
    return index.has_value();
  }
  if (file.kind == "blocks") {
    const auto contents = resident::Contents::of(image.bytes(), checksum(name));
    if (!contents) return false;
    file.blocks = contents->slots;
    file.filled_blocks = contents->blocks.size();
    if (!is_thorough) return true;
    const auto damaged = std::ranges::count_if(contents->blocks, [&](const auto& block) {
      drop_pages();
      return !block.is_intact(checksum(name));
    });
    if (damaged > 0)
      file.damage =
          fmt::format("{} of its {} blocks fail their checksums", damaged, file.filled_blocks);
    return true;
  }
  if (file.kind == "unpacked") file.dataset = original_of_copy(image.bytes());
  if (!is_thorough) return true;
  if (file.kind == "unpacked") return is_sound_copy(image.bytes(), drop_pages);
  if (file.kind == "classes") return ClassTable::open(image.bytes(), key, drop_pages).has_value();
  return image.size() >= kChecksumBytes &&
         load<std::uint64_t>(image.bytes().last(kChecksumBytes).data()) ==
             Index::checksum_of(image.bytes(), drop_pages);
} catch (const MalformedIndex&) {
  return false;
}

}  // namespace

std::vector<CachedFile> list_cache(const CacheDirectory& cache, Check check, Notes& notes) {
  const std::vector<CacheDirectory::Listed> all = cache.files();
  std::vector<CachedFile> files;
  std::map<std::string, std::string> datasets;  // By stem.
  for (const CacheDirectory::Listed& listed : all) {
    notes.progress("reading the cache, files", files.size(), all.size());
    CachedFile& file =
        files.emplace_back(CachedFile{listed, listed.name.substr(listed.name.rfind('.') + 1)});
    const std::optional<CacheFile> opened =
        file.kind == "tmp" ? std::nullopt : cache.find(listed.name, CacheDirectory::Purpose::look);
    if (!opened) continue;
    const Mapping image = opened->size_bytes > 0
                              ? Mapping::read_only(opened->fd.get(), opened->size_bytes)
                              : Mapping();
    if (!inspect(file, image, check == Check::every_byte))
      file.damage = "it is damaged, or from another release";
    if (!file.dataset.empty()) datasets[CacheName::stem_in(listed.name)] = file.dataset;
  }
  for (CachedFile& file : files) file.dataset = datasets[CacheName::stem_in(file.listed.name)];
  return files;
}

}  // namespace forebay
