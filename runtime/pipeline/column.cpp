#include "runtime/pipeline/column.hpp"

namespace forebay {

void Column::begin(std::span<std::byte> space, const std::byte* delivered) {
  space_ = space;
  delivered_ = delivered;
  records_ = 0;
  size_bytes_ = 0;
  shape_.assign(1, 0);
  offsets_.clear();
  record_shapes_.clear();
  record_shape_starts_.clear();
}

void Column::move_to(std::span<std::byte> space, const std::byte* delivered) {
  std::ranges::copy(space_.first(size_bytes_), space.data());
  space_ = space;
  delivered_ = delivered;
}

void Column::describe(ElementType type, std::span<const std::int64_t> shape, bool is_null) {
  if (records_ == 0) {
    type_ = type;
    shape_.insert(shape_.end(), shape.begin(), shape.end());
    if (!is_null) return;
  }
  for (std::size_t earlier = offsets_.size(); earlier < records_; ++earlier) {
    list_record(size_bytes_ / records_ * earlier, std::span(shape_).subspan(1));
  }
  list_record(size_bytes_, shape);
  if (type != type_) type_ = ElementType::uint8;
}

void Column::list_record(std::uint64_t offset, std::span<const std::int64_t> shape) {
  offsets_.push_back(offset);
  record_shape_starts_.push_back(record_shapes_.size());
  record_shapes_.insert(record_shapes_.end(), shape.begin(), shape.end());
}

void Column::end() {
  if (dense()) {
    shape_[0] = static_cast<std::int64_t>(records_);
    return;
  }
  list_record(size_bytes_, {});
  shape_.assign(1, static_cast<std::int64_t>(size_bytes_ / size_of(type_)));
}

void Column::widen(const std::byte* delivered) {
  delivered_ = delivered;
  type_ = ElementType::float32;
  size_bytes_ *= sizeof(float);
  for (std::uint64_t& offset : offsets_) offset *= sizeof(float);
}

std::span<const std::byte> Column::record(std::size_t index) const {
  if (dense()) return bytes().subspan(size_bytes_ / records_ * index, size_bytes_ / records_);
  return bytes().subspan(offsets_[index], offsets_[index + 1] - offsets_[index]);
}

std::span<const std::int64_t> Column::record_shape(std::size_t index) const {
  if (dense()) return shape().subspan(1);
  const std::size_t start = record_shape_starts_[index];
  return std::span(record_shapes_).subspan(start, record_shape_starts_[index + 1] - start);
}

}  // namespace forebay
