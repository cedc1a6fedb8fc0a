#pragma once

#include <algorithm>
#include <span>

#include <vector>

#include "formats/fields/decoder.hpp"

namespace forebay {

// One field of a batch: it packs the records' values, and keeps track of whether they agree. The
// memory for the values is its owner's.
class Column {
 public:
  explicit Column(std::string_view name) : name_(name) {}

  // Empties it. Values are written to `space`, and the trainer finds them at `delivered`.
  void begin(std::span<std::byte> space, const std::byte* delivered);

  [[nodiscard]] bool has_room(std::size_t size_bytes) const {
    return size_bytes <= space_.size() - size_bytes_;
  }
  // Takes its values to a larger space.
  void move_to(std::span<std::byte> space, const std::byte* delivered);

  // Where to write the next record's value, for which it has room.
  std::byte* add(ElementType type, std::span<const std::int64_t> shape, std::size_t size_bytes) {
    const bool is_null = size_bytes == 0 && shape.empty();
    if (records_ == 0 || !dense() || type != type_ || is_null ||
        !std::equal(shape.begin(), shape.end(), shape_.begin() + 1, shape_.end(),
                    [](std::int64_t a, std::int64_t b) { return a == b; })) {
      describe(type, shape, is_null);
    }
    ++records_;
    size_bytes_ += size_bytes;
    return space_.data() + size_bytes_ - size_bytes;
  }

  // Likewise for the next `count` records, in a column whose values are all alike.
  std::byte* add_alike(const Slice& value, std::size_t count) {
    std::byte* const first = add(value.type, value.shape, count * value.size_bytes);
    records_ += count - 1;
    return first;
  }

  // Call after the last add(), and before the accessors below, which have Tensor's meanings.
  void end();

  // Call after end() if each byte will become a float, at `delivered`.
  void widen(const std::byte* delivered);

  [[nodiscard]] std::byte* space() const { return space_.data(); }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return {delivered_, size_bytes_}; }
  [[nodiscard]] bool dense() const { return offsets_.empty(); }
  [[nodiscard]] std::span<const std::int64_t> shape() const { return shape_; }
  [[nodiscard]] std::span<const std::uint64_t> offsets() const { return offsets_; }
  [[nodiscard]] std::span<const std::byte> record(std::size_t index) const;
  [[nodiscard]] std::span<const std::int64_t> record_shape(std::size_t index) const;

 private:
  // Notes a record that is not just like those before it.
  void describe(ElementType type, std::span<const std::int64_t> shape, bool is_null);
  void list_record(std::uint64_t offset, std::span<const std::int64_t> shape);

  std::string name_;
  std::span<std::byte> space_;
  const std::byte* delivered_ = nullptr;
  std::size_t records_ = 0;
  std::size_t size_bytes_ = 0;
  ElementType type_ = ElementType::uint8;
  std::vector<std::int64_t> shape_;

  // Empty until two records disagree, or one is null.
  std::vector<std::uint64_t> offsets_;
  std::vector<std::int64_t> record_shapes_;  // Back to back.
  std::vector<std::size_t> record_shape_starts_;
};

}  // namespace forebay
