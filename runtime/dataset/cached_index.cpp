#include "runtime/dataset/cached_index.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"
#include "forebay/error.hpp"
#include "runtime/dataset/earlier_index.hpp"
#include "runtime/dataset/original.hpp"

namespace forebay {
namespace {

// What the index of a single file depends on, besides the file.
std::uint64_t settings_of_one_file(const Format& format, const Options& options, Notes& notes) {
  Scan scan(format, options, notes);
  const std::unique_ptr<ShardScan> shards = format.start_shard_scan(scan);
  const ShardScan::Inputs inputs = shards ? shards->inputs(0) : ShardScan::Inputs{};
  const Source::Identity own = format.identity();
  const Source::Identity source = format.source().identity();
  // A sidecar's version differs in a copy.
  const std::string version =
      inputs.sidecar_key != 0 ? inputs.settings : own.version.substr(source.version.size());
  return checksum(fmt::format("whole {} {} {} {} {}", Index::kVersion, format.name(),
                              reading_options(options), own.location.substr(source.location.size()),
                              version));
}

bool is_in(const CacheDirectory* cache, const std::string& name) {
  std::error_code unknown;
  return cache != nullptr && std::filesystem::exists(cache->path() / name, unknown);
}

}  // namespace

CacheName cache_name_of(const Format& format, const Options& options) {
  Source::Identity identity = format.identity();
  identity.location += format.files().pattern() + reading_options(options);
  // An older index may have other records, so the blocks that were cached with it are stale too.
  identity.version += fmt::format(" index {}", Index::kVersion);
  return CacheName(identity);
}

void remove_outdated(const CacheDirectory& cache, const CacheName& name, Notes& notes) try {
  cache.tidy(name.family, name.stem);
} catch (const Error& error) {
  notes.warn(fmt::format("{}; the cache is not tidied", error.what()));
}

CachedIndex::CachedIndex(const Format& format, const CacheDirectory* cache, const Options& options,
                         Notes& notes, const ScanKeeper& keeper)
    : format_(format),
      name_(cache_name_of(format, options)),
      image_(cache, name_.stem + kIndexSuffix, "index") {
  std::optional<SharedShards> shards;
  bool scans_apart = false;
  if (!options.index.empty() && !format.is_view() && !format.is_computed()) {
    shards.emplace(shared_.emplace(options.index, notes), format, options, notes, scanned_bytes_);
    // A first scan that no other process could share runs in turn, so that the job can keep what it
    // reads.
    const bool is_alone = keeper.observer && options.world_size.value_or(1) == 1;
    scans_apart = !is_in(cache, image_.name()) && !shared_->has(image_.name()) &&
                  ((shared_->is_writable() && !is_alone) || shards->knows_dataset());
    // Before the lock, so that all the ranks of a host help.
    if (scans_apart) shards->help();
  }
  if (cache != nullptr)
    lock_.emplace(*cache, name_.stem, "waiting for another job to index it, seconds", notes);
  is_new_ = !image_.load([this] { return adopt(); }, notes);
  const Setup setup{cache, options, notes, keeper, shards ? &*shards : nullptr, scans_apart};
  if (is_new_) shared_ ? load_or_make_shared(setup) : build(setup);
}

void CachedIndex::load_or_make_shared(const Setup& setup) {
  const auto adopter = [&](std::uint64_t key) {
    return [&, key](const Mapping& image) { return adopt_copy(image, key, setup.notes); };
  };
  const auto make = [&] {
    // One file has no shards to share, so a copy of it takes its whole index.
    std::optional<Original> original;
    if (format_.files().size() == 1 && format_.files().key(0) != 0) {
      original.emplace(*shared_, format_, 0,
                       settings_of_one_file(format_, setup.options, setup.notes), scanned_bytes_);
    }
    const std::optional<std::string> name = original ? original->find() : std::nullopt;
    const bool is_copy = name && shared_->load(*name, adopter(CacheName::key_in(*name)));
    if (!is_copy) build(setup);
    shared_->store(image_.name(), image_.bytes());
    if (original && !is_copy && survey_.findings.skipped == 0) original->publish(image_.name());
  };
  shared_->load_or_make(image_.name(), adopter(name_.key), make, setup.notes);
}

bool CachedIndex::adopt_copy(const Mapping& image, std::uint64_t key, Notes& notes) {
  if (!Index::open(image.bytes(), key, [&] { image.drop_pages(); })) return false;
  const std::string renaming = Survey::renamed_to(format_.files().full_name());
  image_.make(
      image.size() + renaming.size(),
      [&] { Index::copy(image.bytes(), name_.key, renaming, image_.bytes()); }, notes);
  return adopt();
}

bool CachedIndex::adopt() try {
  std::optional<Index> index = Index::open(image_.bytes(), name_.key, image_.page_dropper());
  if (!index) return false;
  index_ = std::move(*index);
  index_.set_frames(format_.source().frames());
  if (index_.extent_at(Position{index_.records() - 1}).end() > format_.source().size())
    return false;
  survey_ = Survey::parse(index_.attachment());
  // Making the decoder checks that the stored schema parses.
  const std::unique_ptr<Decoder> decoder = format_.decoder(survey_.findings.schema);
  // Slices are copied with no look at each record's size.
  return !decoder || std::ranges::all_of(decoder->slices(), [&](const Slice& slice) {
    return slice.offset + slice.size_bytes <= index_.row_bytes();
  });
} catch (const MalformedIndex&) {
  return false;
}

void CachedIndex::build(const Setup& setup) {
  const auto& [cache, options, notes, keeper, shards, scans_apart] = setup;
  const std::vector<Format::Part> parts = format_.parts();
  std::unique_ptr<EarlierIndex> earlier;
  if (cache != nullptr) {
    earlier = EarlierIndex::find_best(*cache, other_stems(*cache, kIndexSuffix, name_.stem), parts);
    // The blocks of earlier versions wait for a job that can take them over.
    if (!earlier) remove_outdated(*cache, name_, notes);
  }
  ScanAids aids{.kept_share = keeper.share};
  if (earlier) aids.libraries.push_back(earlier.get());
  if (scans_apart) aids.libraries.push_back(shards);

  Scan scan(format_, options, notes, keeper.observer);
  std::vector<ShardSummary> summaries = run_scan(scan, aids);
  const IndexBuilder& builder = scan.seal();
  scanned_bytes_ += scan.bytes_read();
  const std::string attachment =
      take_survey(format_, builder, std::move(scan.findings()), options, scanned_bytes_)
          .serialize() +
      describe_parts(parts, summaries);
  image_.make(
      builder.image_bytes(attachment),
      [&] { builder.write(image_.bytes(), name_.key, attachment, image_.page_dropper()); }, notes);
  if (!adopt()) throw std::logic_error("a new index does not open");
  if (shards != nullptr && !scans_apart) shards->store(summaries, index_);
}

}  // namespace forebay
