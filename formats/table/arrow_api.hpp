#pragma once

#include <functional>

#include "forebay/export.hpp"
#include "formats/fields/nested.hpp"

// What the engine asks of the plug-in in formats/arrow, which holds Apache Arrow. No type of
// Arrow's appears here, so it cannot clash with another version in the process. The plug-in throws
// std::runtime_error at malformed input, and lets its callbacks' exceptions through.
namespace forebay::table {

enum class Container { parquet, ipc };

struct Leaf {
  LeafType type;
  std::string column{};      // The outermost one that it lies in.
  std::string unreadable{};  // Its type, if Forebay cannot deliver that.
  bool is_all_null = false;  // It has no type in this file.
  bool is_media = false;     // The `bytes` of a struct that has only those and a `path`.
  bool is_media_path = false;
  std::string unit{};  // Of a date, a time or a duration.
};

// Bytes of a file that hold whole rows of one leaf.
struct Page {
  template <class Archive>
  void transfer(Archive& archive) {
    archive(offset, size, first_row);
  }

  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t first_row = 0;  // In its row group.
};

// One leaf of one row group.
struct Chunk {
  template <class Archive>
  void transfer(Archive& archive) {
    archive(pages, prefix, pages_with_prefix, codec, items, nulls, decoded_bytes, dictionary_bytes);
  }

  std::vector<Page> pages{};  // In order. One stands for all where the file has no index of them.
  Page prefix{};              // A dictionary or a header, without which the first pages
  std::uint64_t pages_with_prefix = 0;  // cannot be read.
  std::uint64_t codec = 0;              // Only the plug-in knows its meaning.
  std::uint64_t items = 0;              // Numbers or strings.
  std::uint64_t nulls = 0;              // Above 0 also if there may be some, or empty lists.
  std::uint64_t decoded_bytes = 0;      // An estimate.
  std::uint64_t dictionary_bytes = 0;   // Unpacked; an estimate.
};

struct RowGroup {
  std::uint64_t rows = 0;
  std::vector<Chunk> chunks{};
};

// The metadata of one file. For one thread at a time.
class TableFile {
 public:
  virtual ~TableFile() = default;

  [[nodiscard]] virtual const std::vector<Leaf>& leaves() const = 0;
  // The schema's metadata under a key; empty if there is none.
  [[nodiscard]] virtual std::string metadata(const std::string& key) const = 0;
  // With a chunk for each of these leaves.
  [[nodiscard]] virtual std::vector<RowGroup> row_groups(std::span<const std::size_t> leaves) = 0;
  // Equal for files that can share a stored schema: that of the one with the longest row group.
  [[nodiscard]] virtual std::string signature() const = 0;
  [[nodiscard]] virtual std::string stored_schema() const = 0;
};

// Goes through the rows of some pages. For one thread at a time.
class LeafReader {
 public:
  virtual ~LeafReader() = default;
  virtual void skip(std::uint64_t rows) = 0;
  // `value` has been cleared, and is valid until the next call. After a BadRecord, it can go on.
  virtual void read(LeafValue& value) = 0;
};

// Thread-safe.
class TableSchema {
 public:
  virtual ~TableSchema() = default;
  // `pages` are neighbours among the chunk's. They and `prefix` must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<LeafReader> open(std::size_t leaf, const Chunk& chunk,
                                                         Bytes prefix, Bytes pages) const = 0;
};

// Takes each row's fields in order, and then end_row().
class TableWriter : public FieldWriter {
 public:
  virtual void end_row() = 0;
  virtual void finish() = 0;
};

class ArrowLibrary {
 public:
  // Gives exactly those bytes of a file, valid until the next call.
  using Read = std::function<Bytes(std::uint64_t offset, std::uint64_t size)>;

  virtual ~ArrowLibrary() = default;

  [[nodiscard]] virtual std::unique_ptr<TableFile> open_file(Container container,
                                                             std::uint64_t size_bytes,
                                                             Read read) const = 0;
  [[nodiscard]] virtual std::unique_ptr<TableSchema> open_schema(
      Container container, const std::string& stored) const = 0;
  // Writes Parquet to `fd`, which stays open. `features` is the metadata for Hugging Face's
  // readers.
  [[nodiscard]] virtual std::unique_ptr<TableWriter> open_writer(
      int fd, const std::vector<Leaf>& columns, const std::string& features) const = 0;
};

// Loads the plug-in. Throws Error, which names `dataset`, if this build has none.
const ArrowLibrary& arrow_library(std::string_view dataset);

}  // namespace forebay::table

extern "C" FOREBAY_API const forebay::table::ArrowLibrary* forebay_arrow_library();
