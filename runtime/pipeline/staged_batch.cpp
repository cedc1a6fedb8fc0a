#include "runtime/pipeline/staged_batch.hpp"

#include "base/units.hpp"

namespace forebay {
namespace {

// What cudaMalloc gives, and so what GPU libraries expect of a tensor.
constexpr std::uint64_t kColumnAlignment = 256;

std::uint64_t space_for(const FieldSpec& field, std::size_t records, std::uint64_t stored_bytes) {
  return round_up(field.fixed_bytes > 0 ? field.fixed_bytes * records : stored_bytes,
                  kColumnAlignment);
}

std::uint64_t buffer_bytes(std::span<const FieldSpec> fields, std::size_t records,
                           std::uint64_t stored_bytes) {
  std::uint64_t bytes = 0;
  for (const FieldSpec& field : fields) bytes += space_for(field, records, stored_bytes);
  return std::max(bytes, kColumnAlignment);
}

}  // namespace

StagedBatch::StagedBatch(std::shared_ptr<Accelerator> gpu, std::span<const FieldSpec> fields,
                         std::size_t records, std::uint64_t stored_bytes)
    : fields_(fields),
      capacity_(stored_bytes),
      buffer_(std::move(gpu), buffer_bytes(fields, records, stored_bytes)) {
  for (const FieldSpec& field : fields) columns_.emplace_back(field.name);
}

void StagedBatch::begin(std::size_t records, std::uint64_t stored_bytes) {
  ids_.resize(records);
  stored_bytes_ = stored_bytes;
  std::byte* const base = buffer_.begin_filling();
  std::uint64_t offset = 0;
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::uint64_t space = space_for(fields_[field], records, stored_bytes);
    columns_[field].begin({base + offset, space}, buffer_.delivered() + offset);
    offset += space;
  }
}

void StagedBatch::send() {
  for (Column& column : columns_) column.end();
  buffer_.send(buffer_bytes(fields_, ids_.size(), stored_bytes_));
}

}  // namespace forebay
