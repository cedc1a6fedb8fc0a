#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "formats/copies/unpacked.hpp"

// What LevelDB's kinds of file share. Whatever is wrong with one throws DataError.
namespace forebay::leveldb {

using Text = std::string_view;

// A place in one of a database's files.
struct Spot {
  [[noreturn]] void damaged(Text cause) const;

  const FileSet* files;
  std::size_t file;
  std::uint64_t offset;
};

// Takes numbers and strings off the front of some bytes from a spot.
class Input {
 public:
  Input(Text bytes, Spot spot) : rest_(bytes), spot_(spot) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  Text bytes(std::uint64_t size);
  std::uint64_t fixed(std::size_t size_bytes);
  std::uint64_t varint();
  // After its length.
  Text text() { return bytes(varint()); }

 private:
  Text rest_;
  Spot spot_;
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

// Writes in that order.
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

// Of the writes in these logs. `copy` is told of one that is cut.
std::unique_ptr<Cursor> open_logs(const FileSet& files, std::span<const std::size_t> logs,
                                  CopyWriter& copy);

// Of tables whose keys follow each other. `files` must outlive it.
std::unique_ptr<Cursor> open_tables(const FileSet& files, std::vector<std::size_t> tables);

}  // namespace forebay::leveldb
