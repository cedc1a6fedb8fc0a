#include "runtime/dataset/earlier_index.hpp"

#include "runtime/dataset/cache_name.hpp"

namespace forebay {
namespace {

// Fields of the survey's message.
enum AttachmentTag : protozero::pbf_tag_type { kPartsTag = 100, kShardTag };

struct StoredPart {
  std::uint64_t key;
  std::uint64_t offset;
};

std::vector<EarlierIndex::Move> moves_since(std::string_view attachment,
                                            std::span<const Format::Part> parts) try {
  std::vector<StoredPart> earlier;
  wire::each_text(attachment, kPartsTag, [&](std::string_view table) {
    for (; table.size() >= sizeof(StoredPart); table.remove_prefix(sizeof(StoredPart)))
      earlier.push_back(load<StoredPart>(table.data()));
  });
  std::ranges::sort(earlier, {}, &StoredPart::key);
  std::vector<EarlierIndex::Move> moves;
  for (const Format::Part& part : parts) {
    const auto same = std::ranges::lower_bound(earlier, part.key, {}, &StoredPart::key);
    if (same != earlier.end() && same->key == part.key)
      moves.push_back({part.extent, same->offset});
  }
  return moves;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace

std::string describe_parts(std::span<const Format::Part> parts, std::span<ShardSummary> shards) {
  if (parts.empty()) return "";
  std::vector<StoredPart> table;
  table.reserve(parts.size());
  for (const Format::Part& part : parts) table.push_back({part.key, part.extent.offset});
  const std::string_view bytes = as_text(std::as_bytes(std::span(table)));
  std::string stored;
  protozero::pbf_writer message(stored);
  message.add_bytes(kPartsTag, bytes.data(), bytes.size());
  for (ShardSummary& shard : shards) message.add_string(kShardTag, Archive::save(shard));
  return stored;
}

std::unique_ptr<EarlierIndex> EarlierIndex::find_best(const CacheDirectory& cache,
                                                      std::span<const std::string> stems,
                                                      std::span<const Format::Part> parts) try {
  std::unique_ptr<EarlierIndex> best;
  std::uint64_t most_bytes = 0;
  for (const std::string& stem : parts.empty() ? stems.first(0) : stems) {
    const auto file = cache.find(stem + kIndexSuffix, CacheDirectory::Purpose::look);
    if (!file) continue;
    auto next = std::make_unique<EarlierIndex>();
    next->stem_ = stem;
    next->image_ = cache.map(*file);
    next->moves_ = moves_since(Index::attachment_in(next->image_.bytes()), parts);
    std::uint64_t bytes = 0;
    for (const Move& move : next->moves_) bytes += move.now.size;
    if (bytes <= most_bytes || !next->open()) continue;
    best = std::move(next);
    most_bytes = bytes;
  }
  return best;
} catch (const Error&) {
  return nullptr;
}

bool EarlierIndex::open() try {
  std::optional<Index> index =
      Index::open(image_.bytes(), CacheName::key_in(stem_), [this] { image_.drop_pages(); });
  if (!index) return false;
  index_ = std::move(*index);
  wire::each_text(index_.attachment(), kShardTag, [&](std::string_view stored) {
    ShardSummary shard;
    Archive::load(stored, shard);
    shards_[shard.key] = shard;
  });
  return true;
} catch (const protozero::exception&) {
  return false;
}

std::vector<std::string> other_stems(const CacheDirectory& cache, std::string_view suffix,
                                     const std::string& own) try {
  std::vector<std::string> stems;
  for (const CacheDirectory::Listed& file : cache.files()) {
    const std::string stem = CacheName::stem_in(file.name);
    if (!file.name.ends_with(suffix) || stem == own) continue;
    std::erase(stems, stem);
    stems.insert(stems.begin(), stem);
  }
  return stems;
} catch (const Error&) {
  return {};
}

}  // namespace forebay
