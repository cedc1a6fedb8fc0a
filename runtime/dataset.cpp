#include "runtime/dataset.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr const char* kIndexSuffix = ".index";

Source::Identity identity_of(const Format& format, const Options& options) {
  Source::Identity identity = format.identity();
  identity.location += format.files().pattern() + reading_options(options);
  return identity;
}

}  // namespace

Dataset::Dataset(std::unique_ptr<Format> format, const CacheDirectory* cache,
                 const Options& options, Notes& notes, const Scan::Onlooker& onlooker)
    : format_(std::move(format)),
      cache_name_(identity_of(*format_, options)),
      is_raw_(options.raw) {
  if (cache == nullptr || !load_index(*cache, notes)) {
    Scan scan(*format_, options, notes, onlooker);
    build_index(scan, cache, options, notes);
  }
  const Findings& findings = survey_.findings;
  for (const std::string& remark : findings.remarks) notes.note(remark);
  for (const std::string& warning : findings.warnings) notes.warn(warning);
  if (findings.skipped == 0 && !findings.first_skipped.empty()) {
    notes.warn("going on in spite of this: " + findings.first_skipped);
  } else if (findings.skipped > 0) {
    notes.warn(fmt::format("skipping {} bad record{}; the first trouble: {}", findings.skipped,
                           findings.skipped == 1 ? "" : "s", findings.first_skipped));
  }
  raw_decoder_ = format_->raw_decoder(findings.schema);
  if (survey_.decoder != raw_decoder_->name())
    parser_ = format_->decoder_for(findings.schema, options);
}

bool Dataset::adopt_image() {
  std::optional<Index> index =
      Index::open(index_image_.bytes(), key(), [this] { index_image_.shed(); });
  if (!index) return false;
  index_ = std::move(*index);
  survey_ = Survey::parse(index_.attachment());
  return true;
}

bool Dataset::load_index(const CacheDirectory& cache, Notes& notes) {
  try {
    cache.tidy(cache_name_.family, cache_name());
    std::optional<CacheFile> file = cache.find(cache_name() + kIndexSuffix);
    if (!file) return false;
    index_image_ = Mapping::of_file(file->fd.get(), file->size_bytes);
    if (adopt_image()) {
      index_file_ = std::move(file);
      return true;
    }
    notes.warn(fmt::format("{} is damaged, or from another release; indexing the dataset again",
                           file->path.string()));
    cache.remove(cache_name() + kIndexSuffix);
  } catch (const Error& error) {
    notes.warn(fmt::format("{}; indexing the dataset again", error.what()));
  }
  return false;
}

void Dataset::build_index(Scan& scan, const CacheDirectory* cache, const Options& options,
                          Notes& notes) {
  const IndexBuilder& builder = scan.run();
  scanned_bytes_ = scan.bytes_read();
  const std::string attachment =
      take_survey(*format_, builder, std::move(scan.findings()), options, scanned_bytes_)
          .serialize();
  const std::uint64_t image_bytes = builder.image_bytes(attachment);
  const auto write_to = [&](Mapping image) {
    index_image_ = std::move(image);
    builder.write(index_image_.bytes(), key(), attachment, [&] { index_image_.shed(); });
  };

  if (cache != nullptr) {
    try {
      CacheFile file = cache->reserve_temporary(image_bytes);
      file.allocate(0, image_bytes);
      // Not flushed: if a crash tears it, its checksum fails and it is built again.
      write_to(Mapping::of_file(file.fd.get(), image_bytes));
      cache->publish(file, cache_name() + kIndexSuffix);
      index_file_ = std::move(file);
    } catch (const Error& error) {
      notes.note(fmt::format("the index is not kept for the next run: {}", error.what()));
    }
  }
  if (!index_file_) write_to(map_scratch(image_bytes));
  if (!adopt_image()) throw std::logic_error("a new index does not open");
}

}  // namespace forebay
