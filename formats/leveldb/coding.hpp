#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "formats/copies/unpacked.hpp"

// What LevelDB's logs, tables and manifests share. Any damage throws DataError.
namespace forebay::leveldb {

using Text = std::string_view;

// A place in one of a database's files.
struct Location {
  [[noreturn]] void damaged(Text cause) const;

  const FileSet* files;
  std::size_t file;
  std::uint64_t offset;
};

// Parses numbers and strings from the front of some bytes. Errors name `location`.
class Input {
 public:
  Input(Text bytes, Location location) : rest_(bytes), location_(location) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  Text bytes(std::uint64_t size);
  std::uint64_t fixed(std::size_t size_bytes);
  std::uint64_t varint();
  // A string that is prefixed by its length.
  Text text() { return bytes(varint()); }

 private:
  Text rest_;
  Location location_;
};

// One write of a key.
struct Write {
  // By key, and then the latest first.
  [[nodiscard]] bool comes_before(const Write& other) const {
    const int order = key.compare(other.key);
    return order != 0 ? order < 0 : sequence > other.sequence;
  }

  Text key;
  std::uint64_t sequence;
  bool is_deletion;
  Text value;
};

// Iterates over writes in the order of comes_before().
class Cursor {
 public:
  virtual ~Cursor() = default;
  // Valid until the next call; null at the end.
  virtual const Write* next() = 0;
};

// Calls visit(record) for each record of a log or a manifest. Returns whether the last was cut
// short, as after a crash, and so was never acknowledged.
bool each_log_record(const FileSet& files, std::size_t file,
                     const std::function<void(Input record)>& visit);

// Iterates over the writes in `logs`. A truncated log is reported to `copy`.
std::unique_ptr<Cursor> open_logs(const FileSet& files, std::span<const std::size_t> logs,
                                  CopyWriter& copy);

// Iterates over tables with consecutive key ranges. `files` must outlive the cursor.
std::unique_ptr<Cursor> open_tables(const FileSet& files, std::vector<std::size_t> tables);

}  // namespace forebay::leveldb
