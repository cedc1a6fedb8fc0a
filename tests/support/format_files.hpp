#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/files.hpp"

// The bytes of files in each format, for tests that damage them. Those in Python use the formats'
// own writers.
namespace forebay::test {

template <class Number>
std::string stored(const std::vector<Number>& numbers) {
  return as_string(std::as_bytes(std::span(numbers)));
}

// Of random sizes, below `limit`.
std::vector<std::string> random_payloads(std::mt19937_64& random, std::size_t count,
                                         std::size_t limit);

template <class Frame>
std::string framed(const std::vector<std::string>& payloads, Frame frame) {
  std::string file;
  for (const std::string& payload : payloads) file += frame(payload);
  return file;
}

inline const std::string kRecordIoMagic = "\x0A\x23\xD7\xCE";
// `flag` is 0 for a whole record, and 1, 2 and 3 for its first, middle and last part.
std::string recordio_part(std::uint32_t flag, const std::string& data);
inline std::string recordio_record(const std::string& data) { return recordio_part(0, data); }

std::string tfrecord(const std::string& data);

// A protobuf field of bytes; and an entry of the map in field `tag`.
std::string field(std::uint32_t tag, const std::string& content);
std::string map_entry(std::uint32_t tag, const std::string& key, const std::string& value);

std::string tar_member(const std::string& name, const std::string& data, char type = '0');
inline const std::string kTarEnd(1024, '\0');

// `descr` and `shape` are Python's text.
std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                bool is_fortran = false);

std::string gzipped(const std::string& content);

}  // namespace forebay::test
