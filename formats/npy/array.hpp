#pragma once

#include <string>
#include <vector>

#include "formats/fields/decoder.hpp"
#include "formats/open_context.hpp"
#include "io/file_set.hpp"

namespace forebay::npy {

inline bool looks_like_npy(std::string_view head) {
  return head.size() >= 12 && head.starts_with("\x93NUMPY");
}

// One plain field of a row. Within a structure that repeats, it lies in several stretches.
struct Leaf {
  struct Repeat {
    std::uint64_t count;
    std::uint64_t stride;
    bool operator==(const Repeat&) const = default;
  };

  // Copies the field out of a row, in the machine's byte order.
  void copy(const std::byte* row, std::byte* to) const;
  [[nodiscard]] bool is_as_stored() const { return repeats.empty() && swap_bytes == 0; }
  bool operator==(const Leaf&) const = default;

  std::string name;  // Empty for a plain array; "outer.inner" within structures.
  ElementType type;
  std::vector<std::int64_t> shape;
  std::uint64_t offset;
  std::uint64_t stretch_bytes;
  std::vector<Repeat> repeats;  // The outermost first.
  std::uint64_t size_bytes;     // Of all stretches.
  std::size_t swap_bytes;       // The size of the words to reverse; 0 for none.
  bool is_text = false;
};

// What a file's header says.
struct Array {
  static constexpr std::uint64_t kLongestHeaderBytes = kMiB;
  static constexpr std::size_t kMostAxes = 64;

  // `head` has at least the header. Throws BadRecord.
  static Array parse(std::string_view head);
  // `head` is the first page of the file. Throws DataError.
  static Array read(const FileSet& files, std::size_t file, std::string_view head);

  [[nodiscard]] std::uint64_t rows() const { return shape.empty() ? 1 : shape.front(); }

  std::string header;  // All that comes before the data.
  std::vector<std::uint64_t> shape;
  std::uint64_t item_bytes = 0;
  std::uint64_t row_bytes = 0;  // Above 0.
  bool is_strided = false;      // In Fortran order, where that makes a difference.
  std::vector<Leaf> leaves;     // Of a row in C order.
};

// A copy of `files`, whose headers are `arrays`, with the data of each in C order. The headers stay
// as they are. Throws Error.
FileSet in_c_order(const FileSet& files, std::span<const Array> arrays, const OpenContext& context);

// Files whose rows follow each other.
struct Series {
  std::string name;
  std::vector<std::size_t> files{};
  std::uint64_t rows = 0;
};

// Groups the files by name into series, which lie side by side and have equally many rows. `arrays`
// has each file's header. Throws DataError.
std::vector<Series> group_into_series(const FileSet& files, std::span<const Array> arrays);

}  // namespace forebay::npy
