#include "runtime/dataset/earlier_index.hpp"

#include <numeric>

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
  std::vector<EarlierIndex::Move> moves;
  wire::each_text(attachment, kPartsTag, [&](std::string_view table) {
    const auto part_at = [&](std::size_t row) {
      return load<StoredPart>(table.data() + row * sizeof(StoredPart));
    };
    const std::size_t rows = table.size() / sizeof(StoredPart);
    for (const Format::Part& part : parts) {
      std::size_t row = 0;
      for (std::size_t end = rows; row < end;) {
        const std::size_t middle = std::midpoint(row, end);
        part_at(middle).key < part.key ? row = middle + 1 : end = middle;
      }
      if (row < rows && part_at(row).key == part.key)
        moves.push_back({part.extent, part_at(row).offset});
    }
  });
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
  std::ranges::sort(table, {}, &StoredPart::key);
  const std::string_view bytes = as_text(std::as_bytes(std::span(table)));
  std::string stored;
  protozero::pbf_writer message(stored);
  message.add_bytes(kPartsTag, bytes.data(), bytes.size());
  for (ShardSummary& shard : shards) message.add_string(kShardTag, Archive::save(shard));
  return stored;
}

std::unique_ptr<EarlierIndex> EarlierIndex::find_best(const CacheDirectory& cache,
                                                      std::span<const std::string> stems,
                                                      std::span<const Format::Part> parts) {
  std::unique_ptr<EarlierIndex> best;
  for (const std::string& stem : parts.empty() ? stems.first(0) : stems) {
    std::unique_ptr<EarlierIndex> next = compared_with(parts, cache, stem);
    if (next && next->shared_bytes_ > (best ? best->shared_bytes_ : 0) && next->open())
      best = std::move(next);
  }
  return best;
}

std::unique_ptr<EarlierIndex> EarlierIndex::compared_with(std::span<const Format::Part> parts,
                                                          const CacheDirectory& cache,
                                                          const std::string& stem) try {
  const auto file = cache.find(stem + kIndexSuffix, CacheDirectory::Purpose::look);
  if (!file) return nullptr;
  auto earlier = std::make_unique<EarlierIndex>();
  earlier->stem_ = stem;
  earlier->image_ = cache.map(*file);
  earlier->moves_ = moves_since(Index::attachment_in(earlier->image_.bytes()), parts);
  for (const Move& move : earlier->moves_) earlier->shared_bytes_ += move.now.size;
  return earlier;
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
