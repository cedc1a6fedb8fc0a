#include "runtime/dataset/cached_index.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

Source::Identity identity_of(const Format& format, const Options& options) {
  Source::Identity identity = format.identity();
  identity.location += format.files().pattern() + reading_options(options);
  // An older index may have other records, so the blocks that were cached with it are stale too.
  identity.version += fmt::format(" index {}", Index::kVersion);
  return identity;
}

}  // namespace

CachedIndex::CachedIndex(const Format& format, const CacheDirectory* cache, const Options& options,
                         Notes& notes, const Scan::PageObserver& observer)
    : format_(format),
      name_(identity_of(format, options)),
      image_(cache, name_.stem + kIndexSuffix, "index") {
  if (cache != nullptr) take_lock(*cache, notes);
  is_new_ = !image_.load([this] { return adopt(); }, notes);
  if (is_new_) build(options, notes, observer);
}

void CachedIndex::take_lock(const CacheDirectory& cache, Notes& notes) {
  lock_.emplace(cache, name_.stem, "waiting for another job to index it, seconds", notes);
  try {
    cache.tidy(name_.family, name_.stem);
  } catch (const Error& error) {
    notes.warn(fmt::format("{}; the cache is not tidied", error.what()));
  }
}

bool CachedIndex::adopt() try {
  std::optional<Index> index = Index::open(image_.bytes(), name_.key, image_.page_dropper());
  if (!index) return false;
  index_ = std::move(*index);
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

void CachedIndex::build(const Options& options, Notes& notes, const Scan::PageObserver& observer) {
  Scan scan(format_, options, notes, observer);
  const IndexBuilder& builder = scan.run();
  scanned_bytes_ = scan.bytes_read();
  const std::string attachment =
      take_survey(format_, builder, std::move(scan.findings()), options, scanned_bytes_)
          .serialize();
  image_.make(
      builder.image_bytes(attachment),
      [&] { builder.write(image_.bytes(), name_.key, attachment, image_.page_dropper()); }, notes);
  if (!adopt()) throw std::logic_error("a new index does not open");
}

}  // namespace forebay
