#pragma once

#include <cstdint>

#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/fields/element_type.hpp"

// A RecordIO record is one part or several. Each is a header, its data, and padding to four bytes.
namespace forebay::recordio {

inline constexpr std::uint32_t kMagic = 0xCED7230A;
inline constexpr std::uint64_t kHeaderBytes = 8;
inline constexpr std::uint32_t kLongestPartBytes = (1U << 29U) - 1;

enum class Kind : std::uint32_t { whole, first, middle, last };

struct Header {
  static Header at(const void* place) { return load<Header>(place); }
  static Header of(Kind kind, std::uint64_t length) {
    return {kMagic, static_cast<std::uint32_t>(kind) << 29U | static_cast<std::uint32_t>(length)};
  }

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(word >> 29U); }
  [[nodiscard]] std::uint64_t length() const { return word & kLongestPartBytes; }
  [[nodiscard]] std::uint64_t part_bytes() const { return kHeaderBytes + round_up(length(), 4); }
  [[nodiscard]] bool starts_record() const { return magic == kMagic && kind() <= Kind::first; }
  [[nodiscard]] bool ends_record() const { return kind() == Kind::whole || kind() == Kind::last; }

  std::uint32_t magic;
  std::uint32_t word;
};

// The start of an MXNet image record. If `labels` is above 0, that many floats follow and `label`
// is unused.
struct ImageHeader {
  std::uint32_t labels;
  float label;
  std::uint64_t id;
  std::uint64_t id2;
};
static_assert(sizeof(ImageHeader) == 24);

// InsightFace keeps its index among its faces. Each such record has no image, and its two labels
// are a range of other records.
inline constexpr std::uint64_t kRangeRecordBytes =
    kHeaderBytes + sizeof(ImageHeader) + 2 * sizeof(float);

inline bool is_range_record(Bytes framed) {
  return framed.size() == kRangeRecordBytes && load<ImageHeader>(&framed[kHeaderBytes]).labels == 2;
}

}  // namespace forebay::recordio
