#pragma once

#include <memory>
#include <string_view>

#include "formats/fields/decoder.hpp"
#include "formats/index/frame_decoder.hpp"
#include "formats/open_context.hpp"
#include "formats/shard_scan.hpp"
#include "io/file_set.hpp"

namespace forebay {

// Explains that a file which starts with `head` is not in `format`, if it is recognisably something
// else, such as a web page. Empty otherwise.
using DescribeForeignFile = std::string (*)(std::string_view head, std::string_view format);

// A dataset opened in one format: it knows where the records lie, and what they hold. Immutable.
class Format {
 public:
  explicit Format(FileSet files) : files_(std::move(files)) {}
  virtual ~Format() = default;

  // As the option `format` takes it.
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] const FileSet& files() const { return files_; }
  // A mix has the files of each of its datasets, of which files() are the first's.
  [[nodiscard]] virtual std::vector<const FileSet*> file_sets() const { return {&files_}; }

  // What the records' extents refer to.
  [[nodiscard]] virtual const Source& source() const { return files_.source(); }
  [[nodiscard]] virtual Place place_of(std::uint64_t offset) const {
    return files_.place_of(offset);
  }
  // Null unless the format makes its own blocks. By default a block is read in place, or packed.
  [[nodiscard]] virtual const Producer* producer() const { return nullptr; }
  // Null unless source() cannot be read, and only names the records that this makes.
  [[nodiscard]] virtual const FrameDecoder* frame_decoder() const { return nullptr; }
  // `buffer_bytes` is as for an ExtentReader, and `only_field` as for a FrameDecoder.
  [[nodiscard]] std::unique_ptr<RecordReader> open_records(std::uint64_t buffer_bytes,
                                                           std::string_view only_field = "") const {
    if (const FrameDecoder* const frames = frame_decoder())
      return make_frame_reader(*frames, buffer_bytes, only_field);
    return std::make_unique<InPlaceRecordReader>(source(), buffer_bytes);
  }
  // Whether the gaps between its records hold nothing, so that cached blocks should leave them out.
  [[nodiscard]] virtual bool is_padded() const { return false; }
  // The source's identity, each text followed by anything besides the options that decides the
  // records.
  [[nodiscard]] virtual Source::Identity identity() const { return source().identity(); }

  // A format overrides one of these two. They run only if the cache lacks the index, and throw
  // DataError. The first reports every record to `scan`.
  virtual void scan(Scan& /*scan*/) const {}
  // Null unless the files can be scanned apart. It may read a little, to settle how.
  [[nodiscard]] virtual std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const {
    return nullptr;
  }
  // Whether its decoders refuse bytes that are not one whole record, as where an index is stale.
  [[nodiscard]] virtual bool checks_framing() const { return false; }

  // A stretch of source() that keeps its bytes while other files come and go.
  struct Part {
    std::uint64_t key;  // Names those bytes, in any dataset.
    Extent extent;      // From the start of a page. Zeros follow it in its last page.
  };
  // In ascending order. By default the files, if there are several.
  [[nodiscard]] virtual std::vector<Part> parts() const {
    std::vector<Part> all;
    for (std::size_t file = 0; files_.size() > 1 && file < files_.size(); ++file) {
      const Part part{files_.key(file), files_.extent(file)};
      if (part.key != 0 && part.extent.size > 0) all.push_back(part);
    }
    return all;
  }

  // Whether the user's code makes its records, so that there is no storage to probe.
  [[nodiscard]] virtual bool is_computed() const { return false; }
  // Who may use its cached blocks. It is narrow where nothing tells its next version from this one.
  enum class Scope { all_runs, run, loader };
  [[nodiscard]] virtual Scope cache_scope() const { return Scope::all_runs; }
  [[nodiscard]] bool lasts_for_run() const { return cache_scope() != Scope::all_runs; }

  // Empty unless its records are taken from other datasets. Else the position where each one's end.
  [[nodiscard]] virtual std::span<const std::uint64_t> member_ends() const { return {}; }
  [[nodiscard]] bool is_view() const { return !member_ends().empty(); }
  // The id that users know a record by.
  [[nodiscard]] virtual std::uint64_t public_id(RecordId id) const { return id; }

  // If its records are cut from a line of tokens: its length, and a record's place in it. Neither
  // depends on `sequence-length`.
  [[nodiscard]] virtual std::uint64_t tokens() const { return 0; }
  [[nodiscard]] virtual Extent tokens_of(Extent /*record*/) const { return {}; }

  // The label of the record at an offset, if that is known without reading it.
  [[nodiscard]] virtual std::optional<std::int64_t> listed_label(std::uint64_t /*offset*/) const {
    return std::nullopt;
  }

  // Whether records have names, as files do. name_of() takes a record that has been decoded.
  [[nodiscard]] virtual bool has_names() const { return false; }
  [[nodiscard]] virtual std::string name_of(StoredRecord /*record*/) const { return ""; }

  // True if the options `label` and `ignore` name a table's columns. The format then applies them
  // itself. Otherwise they name fields.
  [[nodiscard]] virtual bool has_columns() const { return false; }
  // Which columns each of its fields holds, if they hold several.
  [[nodiscard]] virtual std::string columns_in_fields(std::string_view /*schema*/) const {
    return "";
  }
  [[nodiscard]] virtual bool applies_ignore() const { return has_columns(); }
  // Whether Findings::classes are stored with their numbers, and belong to whichever field is the
  // label. Otherwise they are numbered in the order of their names, in the field "label".
  [[nodiscard]] virtual bool states_classes() const { return false; }

  // The training split beside this dataset, if this is a held-out split. Each call searches again.
  [[nodiscard]] std::optional<TrainingSplit> training_split() const {
    return find_training_ ? find_training_() : std::nullopt;
  }
  // As DescribeForeignFile, for one of files().
  [[nodiscard]] std::string describe_if_foreign(std::size_t file) const {
    return describe_foreign_ == nullptr
               ? ""
               : describe_foreign_(files_.read(file, 0, kPageBytes), name());
  }
  // The registry supplies these two, since both need to know every format.
  void connect(FindTrainingSplit find_training, DescribeForeignFile describe_foreign) {
    find_training_ = std::move(find_training);
    describe_foreign_ = describe_foreign;
  }

  // Neither decoder may outlive this object. This one parses a record into fields, given
  // Findings::schema; null if the records are plain bytes.
  [[nodiscard]] virtual std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const {
    return nullptr;
  }
  // Delivers each record as the field "data". A format whose extents include framing overrides it,
  // with unframing().
  [[nodiscard]] virtual std::unique_ptr<Decoder> raw_decoder() const {
    return make_bytes_decoder();
  }

 private:
  FileSet files_;
  FindTrainingSplit find_training_;
  DescribeForeignFile describe_foreign_ = nullptr;
};

}  // namespace forebay
