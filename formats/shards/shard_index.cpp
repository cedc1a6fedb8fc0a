#include "formats/shards/shard_index.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/options/table.hpp"

namespace forebay {
namespace {

// In place of a dataset's key, since a file's index serves its copies too.
constexpr std::uint64_t kAnyDataset = 0;

Mapping image_of(Scan& scan, ShardSummary summary) {
  const std::string attachment = Archive::save(summary);
  const IndexBuilder& builder = scan.seal();
  Mapping image = map_scratch(builder.image_bytes(attachment));
  builder.write(image.bytes(), kAnyDataset, attachment);
  return image;
}

}  // namespace

ShardSummary ShardSummary::since(const Scan::Mark& mark, Scan& scan, std::size_t file,
                                 ShardScan& taker) {
  return {.file_start = scan.format().files().extent(file).offset,
          .first_record = mark.totals.records,
          .records = scan.records() - mark.totals.records,
          .payload_bytes = scan.index().totals().payload_bytes - mark.totals.payload_bytes,
          .skipped = scan.findings().skipped - mark.skipped,
          .has_bad = scan.first_bad().has_value(),
          .first_bad = scan.first_bad().value_or(Scan::FirstBad{}),
          .learnt = Archive::save(taker)};
}

void ShardSummary::transfer(Archive& archive) {
  archive(key, file_start, first_record, records, payload_bytes, skipped, has_bad, first_bad.offset,
          first_bad.record, first_bad.trouble, learnt);
}

Mapping ShardIndex::scan_alone(const Format& format, const ShardScan& settings, std::size_t file,
                               Scan::Reading reading, const Options& options, Notes& notes,
                               std::atomic<std::uint64_t>& bytes_read) {
  Scan scan(format, options, notes);
  scan.read_range(format.files().extent(file), reading);
  const Scan::Mark start = scan.mark();
  const std::unique_ptr<ShardScan> taker = settings.fresh();
  try {
    taker->take_file(file, scan);
  } catch (const Rejection&) {
    scan.roll_back(start);
  }
  bytes_read += scan.bytes_read();
  return scan.records() == 0 ? Mapping()
                             : image_of(scan, ShardSummary::since(start, scan, file, *taker));
}

Mapping ShardIndex::alone(const Format& format, std::size_t file, const Options& options) const {
  Notes unheard;
  Scan scan(format, options, unheard);
  replay(file, scan);
  ShardSummary own = summary;
  own.first_bad.record -= own.has_bad ? own.first_record : 0;
  own.first_record = 0;
  return image_of(scan, std::move(own));
}

std::optional<ShardIndex> ShardIndex::open(Mapping image) try {
  std::optional<Index> index = Index::open(image.bytes(), kAnyDataset);
  if (!index) return std::nullopt;
  ShardSummary summary;
  Archive::load(index->attachment(), summary);
  return ShardIndex{std::move(summary), std::move(*index), std::move(image)};
} catch (const protozero::exception&) {
  return std::nullopt;
}

bool ShardIndex::fits(std::uint64_t file_bytes) const {
  const auto is_within = [&](std::uint64_t offset, std::uint64_t size) {
    return offset >= summary.file_start && offset - summary.file_start < file_bytes &&
           size <= file_bytes - (offset - summary.file_start);
  };
  if (summary.first_bad.offset && !is_within(*summary.first_bad.offset, 0)) return false;
  if (summary.records == 0) return true;
  if (summary.records > left_after(index.records(), summary.first_record)) return false;
  const Extent first = index.extent_at(Position{summary.first_record});
  const Extent last = index.extent_at(Position{summary.first_record + summary.records - 1});
  return is_within(first.offset, first.size) && is_within(last.offset, last.size);
}

void ShardIndex::replay(std::size_t file, Scan& scan) const {
  const std::uint64_t shift = scan.format().files().extent(file).offset - summary.file_start;
  if (summary.has_bad) {
    Scan::FirstBad bad = summary.first_bad;
    if (bad.offset) *bad.offset += shift;
    bad.record += scan.records() - summary.first_record;
    scan.reject(bad, summary.skipped);
  }
  for (std::uint64_t done = 0; done < summary.records; ++done) {
    const Extent record = index.extent_at(Position{summary.first_record + done});
    scan.index().append({record.offset + shift, record.size},
                        done == 0 ? summary.payload_bytes : 0);
    if ((done + 1) % kItemsBetweenDrops == 0) index.drop_pages();
  }
}

std::uint64_t shard_settings(const Format& format, const ShardScan& scan, std::size_t file,
                             const Options& options) {
  return checksum(
      scan.inputs(file).settings,
      checksum(fmt::format("{} {} {}", Index::kVersion, format.name(), reading_options(options))));
}

std::uint64_t shard_key(const Format& format, const ShardScan& scan, std::size_t file,
                        const Options& options) {
  const std::array keys{format.files().key(file), scan.inputs(file).sidecar_key};
  if (keys[0] == 0) return 0;
  return checksum(std::as_bytes(std::span(keys)), shard_settings(format, scan, file, options));
}

}  // namespace forebay
