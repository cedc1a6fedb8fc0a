#include "formats/scan.hpp"

#include <fmt/format.h>

#include "base/copy.hpp"
#include "forebay/error.hpp"
#include "formats/format.hpp"
#include "io/hopping_reader.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

constexpr const char* kAdviceToSkip = ", or set `on-error` to skip";

}  // namespace

std::string describe_bad_record(const Format& format, std::uint64_t id, std::uint64_t offset,
                                std::string_view trouble) {
  const Place place = format.place_of(offset);
  return fmt::format("{}: record {} at offset {}: {}", place.file, id, place.offset, trouble);
}

void fail_on_bad_record(const Format& format, std::uint64_t id, std::uint64_t offset,
                        std::string_view trouble) {
  throw DataError(describe_bad_record(format, id, offset, trouble) + kAdviceToSkip);
}

void Findings::require_no_doubts(const Options& options) const {
  constexpr std::size_t kMostShown = 5;
  if (doubts.empty() || options.raw) return;
  const auto shown = std::span(doubts).first(std::min(doubts.size(), kMostShown));
  refuse_to_guess(options, fmt::to_string(fmt::join(shown, ". And ")));
}

Scan::Scan(const Format& format, const Options& options, Notes& notes, PageObserver observer)
    : format_(format),
      options_(options),
      notes_(notes),
      observer_(std::move(observer)),
      index_(format.source()),
      range_{0, format.source().size()} {}

PeekReader& Scan::reader() {
  if (reader_) return *reader_;
  const Source& source = format_.source();
  if (reading_ == Reading::hopping)
    return *(reader_ = std::make_unique<HoppingReader>(source, range_.end()));
  const auto passed = [this](std::uint64_t offset, Bytes pages) {
    if (observer_) observer_(index_, offset, pages);
    report_progress(offset);
  };
  return *(reader_ =
               std::make_unique<SequentialReader>(source, range_, options_.dram.bytes / 2, passed));
}

void Scan::report_progress(std::uint64_t offset) const {
  notes_.progress("indexing, MiB", offset / kMiB, divide_up(format_.source().size(), kMiB));
}

void Scan::read_range(Extent range, Reading reading) {
  observer_ = {};
  close_reader();
  range_ = range;
  reading_ = reading;
}

void Scan::close_reader() {
  if (!reader_) return;
  if (observer_) reader_->finish();
  bytes_read_ += std::exchange(reader_, nullptr)->bytes_read();
  large_record_ = {};
}

Bytes Scan::read_whole(Extent extent) {
  if (extent.size <= PeekReader::kLongestPeekBytes)
    return reader().peek(extent.offset, extent.size);
  if (large_record_.size() < extent.size) {
    large_record_ = {};
    large_record_ = extent.size <= options_.dram.bytes / 4 ? Mapping::anonymous(extent.size)
                                                           : map_scratch(extent.size);
  }
  reader().read(extent, [next = large_record_.data()](Bytes piece) mutable {
    next = copy_bytes(piece, next);
  });
  return large_record_.bytes().first(extent.size);
}

void Scan::reject(std::uint64_t offset, std::string_view cause, std::string_view remedy) {
  reject(offset, fmt::format("{}; {}", cause, remedy));
}

void Scan::reject(std::uint64_t offset, std::string_view trouble) {
  if (first_bad_) {
    ++findings_.skipped;
    return;
  }
  const FileSet& files = format_.files();
  const std::size_t file = files.file_at(offset);
  const std::string foreign =
      offset == files.extent(file).offset ? format_.describe_if_foreign(file) : "";
  reject(FirstBad{offset, records(), foreign.empty() ? std::string(trouble) : foreign}, 1);
}

void Scan::reject_cut(std::uint64_t offset, std::uint64_t needed_bytes, std::uint64_t left_bytes) {
  reject(offset,
         fmt::format("it needs {} bytes, but the file is cut short after {}; copy the file again",
                     needed_bytes, left_bytes));
}

void Scan::reject(const std::string& message, std::uint64_t count) {
  reject(FirstBad{std::nullopt, 0, message}, count);
}

void Scan::reject(const FirstBad& first, std::uint64_t count) {
  const std::string message =
      first.offset ? describe_bad_record(format_, first.record, *first.offset, first.trouble)
                   : first.trouble;
  if (options_.on_error == OnError::fail) {
    // Only `raw` scans in spite of a doubt, whose guess may be all that is wrong.
    const bool is_guessing = options_.raw && !findings_.doubts.empty();
    throw Rejection((is_guessing ? findings_.doubts[0] + ". As it is read now, " : "") + message +
                    kAdviceToSkip);
  }
  if (!first_bad_) first_bad_ = first;
  if (findings_.first_skipped.empty()) findings_.first_skipped = message;
  findings_.skipped += count;
}

Scan::Mark Scan::mark() {
  first_bad_.reset();
  return {index_.totals(), findings_.skipped, findings_.first_skipped};
}

void Scan::roll_back(const Mark& mark) {
  first_bad_.reset();
  index_.roll_back(mark.totals);
  findings_.skipped = mark.skipped;
  findings_.first_skipped = mark.first_skipped;
}

const IndexBuilder& Scan::seal() {
  close_reader();
  if (records() == 0 && findings_.skipped > 0) {
    throw DataError(fmt::format("{}: no record is sound; the first: {}", format_.files().name(),
                                findings_.first_skipped));
  }
  if (records() == 0) {
    throw DataError(fmt::format("{}: the dataset has no records; {}", format_.files().name(),
                                findings_.warnings.empty()
                                    ? "check that the program that wrote it committed them"
                                    : findings_.warnings.front()));
  }
  index_.seal();
  return index_;
}

}  // namespace forebay
