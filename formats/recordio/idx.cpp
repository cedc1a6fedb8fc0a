#include "formats/recordio/idx.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "formats/recordio/framing.hpp"
#include "formats/sidecar_indexes.hpp"
#include "formats/text_lines.hpp"
#include "io/extent_reader.hpp"

namespace forebay {

Idx::Idx(const FileSet& idx_files, std::size_t file, std::string rec_path, Scan& scan)
    : scan_(&scan), idx_path_(idx_files.path(file)), rec_path_(std::move(rec_path)) {
  // A key may be any bytes.
  each_line(idx_files, file, "latin1", [&](const Line& line) {
    const std::size_t blank = line.text.find_last_of(" \t");
    const auto offset = integer_in<std::uint64_t>(line.text.substr(blank + 1));
    if (blank == std::string_view::npos || !offset)
      return disagree(line.number,
                      fmt::format("{} is not a key, a tab and an offset", quote(line.text)));
    entries_.push_back({*offset, line.number});
  });
  entries_.sort_by([](const Entry& entry) { return entry.offset; });
}

Extent Idx::record_in(Extent rec, std::size_t entry) const {
  const std::span<const Entry> entries = entries_.items();
  const std::uint64_t end = entry + 1 < entries.size() ? entries[entry + 1].offset : rec.size;
  return {rec.offset + entries[entry].offset, left_after(end, entries[entry].offset)};
}

bool Idx::stand_in_for_scan(Extent rec, bool has_images, std::uint64_t& left_out) const {
  using recordio::kHeaderBytes;
  using recordio::kRangeRecordBytes;
  constexpr std::size_t kSampledRecords = 32;
  const std::size_t count = entries_.size();
  if (scan_ == nullptr || count == 0 || entries_.items()[0].offset != 0 ||
      !may_trust_sidecar(rec, scan_->options()))
    return false;

  // An unlisted record would hide in the longest gap, as likely as not.
  std::vector<std::size_t> sample{count - 1};
  std::size_t longest = 0;
  for (std::size_t entry = 0; entry < count; ++entry) {
    const Extent record = record_in(rec, entry);
    if (record.size < kHeaderBytes || record.size > IndexBuilder::kLargestRecordBytes) return false;
    if (record.size > record_in(rec, longest).size) longest = entry;
    if (entry % divide_up(count, kSampledRecords) == 0 || record.size == kRangeRecordBytes)
      sample.push_back(entry);
  }
  sample.push_back(longest);
  std::ranges::sort(sample);

  bool agrees = true;
  std::vector<bool> is_range(count);
  ExtentReader reader(scan_->format().source(), kMiB);
  reader.read(
      sample.size(),
      [&](std::uint64_t i) {
        const Extent record = record_in(rec, sample[i]);
        return Extent{record.offset, std::min(record.size, kRangeRecordBytes)};
      },
      [&](std::uint64_t i, Bytes start) {
        const auto header = recordio::Header::at(start.data());
        const std::uint64_t size = record_in(rec, sample[i]).size;
        agrees &= header.starts_record() &&
                  (header.ends_record() ? header.part_bytes() == size : header.part_bytes() < size);
        is_range[sample[i]] = has_images && kHeaderBytes + header.length() == kRangeRecordBytes &&
                              recordio::is_range_record(start);
      });
  scan_->count_read(reader.bytes_read());
  for (std::size_t entry = 0; agrees && entry < count; ++entry) {
    const Extent record = record_in(rec, entry);
    is_range[entry] ? void(++left_out) : scan_->append(record, record.size - kHeaderBytes);
  }
  return agrees;
}

void Idx::add_record(std::uint64_t offset) {
  const std::size_t before = matched_;
  while (matched_ < entries_.size() && entries_.items()[matched_].offset == offset) ++matched_;
  unlisted_ += matched_ == before ? 1 : 0;
}

std::string Idx::finish(std::uint64_t rec_bytes) {
  if (matched_ < entries_.size()) {
    const Entry& entry = entries_.items()[matched_];
    const std::string claim = fmt::format("it puts record {} at offset {} of {}", entry.line - 1,
                                          entry.offset, rec_path_);
    entry.offset < rec_bytes
        ? disagree(entry.line, claim + ", where none starts")
        : disagree(entry.line, fmt::format("{}, which has only {} bytes", claim, rec_bytes),
                   "that file is cut short, unless the .idx is another's: copy it again");
  }
  if (scan_ == nullptr || unlisted_ == 0) return "";
  return fmt::format("{} leaves out {} of the records of {}, and Forebay reads all of a file",
                     idx_path_, unlisted_, rec_path_);
}

void Idx::disagree(std::uint64_t line, const std::string& cause, std::string_view remedy) {
  if (scan_ == nullptr) return;
  std::exchange(scan_, nullptr)
      ->reject(fmt::format("{}: line {}: {}; {}", idx_path_, line, cause, remedy), 0);
}

}  // namespace forebay
