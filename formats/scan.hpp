#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "forebay/options.hpp"
#include "formats/fields/decoder.hpp"
#include "formats/index/index_builder.hpp"
#include "io/peek_reader.hpp"

namespace forebay {

class Format;

// "FILE: record 7 at offset 1024: TROUBLE", for an offset of the format's source.
std::string describe_bad_record(const Format& format, std::uint64_t id, std::uint64_t offset,
                                std::string_view trouble);
// Throws the same text as a DataError, with the advice to skip bad records.
[[noreturn]] void fail_on_bad_record(const Format& format, std::uint64_t id, std::uint64_t offset,
                                     std::string_view trouble);

// What a scan learnt besides where the records lie. It is stored with the index.
struct Findings {
  // Something that `info` shows, such as a guess that an option of the same name overrides.
  struct Detail {
    std::string name;
    std::string value;
  };

  std::string schema;  // Whatever the format needs to make its decoders.
  std::vector<Detail> details;
  std::vector<std::string> remarks;   // Choices that the user should know of.
  std::vector<std::string> warnings;  // What the user should mend.
  // Guesses about the records' fields that could be wrong, each with the option that settles it.
  std::vector<std::string> doubts;
  std::vector<std::string> classes;  // By label, if the dataset names them.
  std::uint64_t left_out = 0;        // Entries that are no samples, such as an LMDB's `__len__`.
  std::uint64_t skipped = 0;
  std::string first_skipped;  // The message for the first one.

  // Calls refuse_to_guess() if there are doubts, unless the option `raw` is set.
  void require_no_doubts(const Options& options) const;
};

// What a scan throws at a bad record, unless `on-error` is skip.
class Rejection : public DataError {
 public:
  using DataError::DataError;
};

// One pass over a dataset, in which its format says where the records lie.
class Scan {
 public:
  // Receives the index so far, and the pages that the scan has finished with.
  using PageObserver =
      std::function<void(const IndexBuilder& index, std::uint64_t offset, Bytes pages)>;

  // `format`, `options` and `notes` must outlive the scan.
  Scan(const Format& format, const Options& options, Notes& notes, PageObserver observer = {});

  // By default it reads all of the source, and reports progress.
  [[nodiscard]] PeekReader& reader();
  // Has reader() read this range from now on: all of it, or with hops. The observer sees no more.
  enum class Reading { sequential, hopping };
  void read_range(Extent range, Reading reading);
  // Reads a whole extent through reader(); valid until the next read. A large extent is copied, so
  // check its length first.
  [[nodiscard]] Bytes read_whole(Extent extent);
  // Counts bytes that the format has read without reader().
  void count_read(std::uint64_t bytes) { bytes_read_ += bytes; }
  void report_progress(std::uint64_t offset) const;
  [[nodiscard]] const Format& format() const { return format_; }
  [[nodiscard]] Notes& notes() const { return notes_; }
  [[nodiscard]] const Options& options() const { return options_; }

  // A format uses only one of append(), add() and append_rows(); see IndexBuilder. With add(), ids
  // follow the ordinals, which may have gaps. A record that is too large is rejected.
  // `payload_bytes` is its size without any framing.
  void append(Extent record, std::uint64_t payload_bytes) {
    if (is_within_limit(record)) index_.append(record, payload_bytes);
    if (reading_ == Reading::hopping) report_progress(record.offset);
  }
  void append(Extent record) { append(record, record.size); }
  void add(std::uint64_t ordinal, Extent record, std::uint64_t payload_bytes) {
    if (is_within_limit(record)) index_.add(ordinal, record, payload_bytes);
  }
  void add(std::uint64_t ordinal, Extent record) { add(ordinal, record, record.size); }
  void append_rows(Extent first, std::uint64_t count) {
    if (count > 0 && is_within_limit(first)) index_.append_rows(first, count);
  }
  [[nodiscard]] std::uint64_t records() const { return index_.records(); }

  [[nodiscard]] std::uint64_t stored_bytes() const { return index_.totals().stored_bytes; }

  // Reports that the next record is bad. `trouble` is the cause and the remedy, as in a BadRecord.
  // At the start of a file that is recognisably in another format, that is reported instead. Throws
  // DataError, unless `on-error` is skip.
  void reject(std::uint64_t offset, std::string_view trouble);
  void reject(std::uint64_t offset, std::string_view cause, std::string_view remedy);
  // Rejects a record that needs more bytes than its file has left.
  void reject_cut(std::uint64_t offset, std::uint64_t needed_bytes, std::uint64_t left_bytes);
  // Rejects the record and returns false if it is too large to index.
  bool is_within_limit(Extent record) {
    if (record.size <= IndexBuilder::kLargestRecordBytes) return true;
    reject(record.offset, "it takes 4 GiB or more, which is past the limit", "split it");
    return false;
  }
  // Rejects with a complete message, for a fault that has no offset in the source.
  void reject(const std::string& message, std::uint64_t count = 1);

  [[nodiscard]] Findings& findings() { return findings_; }

  // The first record that was rejected since mark().
  struct FirstBad {
    std::optional<std::uint64_t> offset;  // Without it, `trouble` is the whole message.
    std::uint64_t record = 0;
    std::string trouble;
  };
  [[nodiscard]] const std::optional<FirstBad>& first_bad() const { return first_bad_; }
  // Rejects `count` records, of which this is the first.
  void reject(const FirstBad& first, std::uint64_t count);

  // A point that a scan which only appends can be rolled back to.
  struct Mark {
    IndexBuilder::Totals totals;
    std::uint64_t skipped;
    std::string first_skipped;
  };
  [[nodiscard]] Mark mark();
  void roll_back(const Mark& mark);
  [[nodiscard]] IndexBuilder& index() { return index_; }

  // Ends the scan, and returns the sealed index. Throws DataError if it has no records.
  const IndexBuilder& seal();
  [[nodiscard]] std::uint64_t bytes_read() const {
    return bytes_read_ + (reader_ ? reader_->bytes_read() : 0);
  }

 private:
  void close_reader();

  const Format& format_;
  const Options& options_;
  Notes& notes_;
  PageObserver observer_;
  IndexBuilder index_;
  Findings findings_;
  std::optional<FirstBad> first_bad_;
  Extent range_;
  Reading reading_ = Reading::sequential;
  std::unique_ptr<PeekReader> reader_;
  Mapping large_record_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
