#pragma once

#include <memory>
#include <vector>

#include "base/copy.hpp"
#include "base/units.hpp"
#include "device/staging_buffer.hpp"
#include "formats/fields/decoder.hpp"
#include "runtime/pipeline/column.hpp"

namespace forebay {

class BatchPool;

// A field of images that crosses the bus as bytes, and becomes floats on the GPU.
struct WidenedField {
  std::size_t field;
  bool is_planar;
  Normalization normalization;
};

// What a Batch owns: a staging buffer, and the description of what is in it. It is used again and
// again, so that staging a batch allocates nothing. For one thread at a time.
class StagedBatch final : public FieldWriter {
 public:
  // Room for `records` whose stored sizes add up to `stored_bytes`. `fields` must be valid while it
  // is being filled.
  StagedBatch(std::shared_ptr<Accelerator> gpu, std::span<const FieldSpec> fields,
              std::size_t records, std::uint64_t stored_bytes,
              std::optional<WidenedField> widened = {});

  [[nodiscard]] bool is_widened() const { return widened_.has_value(); }

  // Empties it for up to `records` of `stored_bytes` in all. May wait for its last copy to a GPU.
  void begin(std::size_t records, std::uint64_t stored_bytes);
  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    if (!columns_[field].has_room(size_bytes)) grow(field, size_bytes);
    return columns_[field].add(type, shape, size_bytes);
  }
  void add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) override {
    copy(value, add(field, type, shape, value.size()));
  }
  // Copies to a place from add() or add_alike(), bypassing the CPU caches for a large batch.
  void copy(Bytes value, std::byte* to) const {
    if (stored_bytes_ >= kOutgrowsCacheBytes) return stream_copy(value, to);
    copy_bytes(value, to);
  }
  // For `count` records at once. A slice's room is exact, so the place stays valid.
  std::byte* add_alike(std::size_t field, const Slice& value, std::size_t count) {
    return columns_[field].add_alike(value, count);
  }
  // Where its values lie, until the next add().
  [[nodiscard]] std::byte* space_of(std::size_t field) const { return columns_[field].space(); }
  void count_payload(std::uint64_t bytes) { payload_bytes_ += bytes; }
  // Call after adding the record's fields.
  void end_record(std::uint64_t id, std::uint64_t payload_bytes) {
    ids_.push_back(id);
    payload_bytes_ += payload_bytes;
  }
  // The records that follow are padding.
  void begin_padding() { unpadded_ = {ids_.size(), payload_bytes_}; }
  // Once every record has been added. Starts the copy to a GPU.
  void send();
  // As Batch::use_on() and Batch::wait_for_gpu().
  void lend_to(Accelerator::Stream stream) { buffer_->lend_to(stream); }
  void wait_for_gpu() const {
    if (gpu_) gpu_->synchronize_device();
  }

  [[nodiscard]] std::span<const std::uint64_t> ids() const { return ids_; }
  [[nodiscard]] std::span<const Column> columns() const { return columns_; }
  [[nodiscard]] std::size_t padding() const {
    return unpadded_ ? ids_.size() - unpadded_->records : 0;
  }
  // Padding aside.
  [[nodiscard]] std::uint64_t payload_bytes() const {
    return unpadded_ ? unpadded_->payload_bytes : payload_bytes_;
  }
  // Of the records that it was begun for, those that were not added.
  [[nodiscard]] std::size_t skipped() const { return records_ - ids_.size(); }

 private:
  friend class BatchPool;

  // Each gatherer fills one such batch while others wait, so together they outgrow the caches.
  static constexpr std::uint64_t kOutgrowsCacheBytes = 4 * kMiB;

  struct Count {
    std::size_t records;
    std::uint64_t payload_bytes;
  };

  [[nodiscard]] std::uint64_t space_for(std::size_t field, std::size_t records,
                                        std::uint64_t stored_bytes) const;
  [[nodiscard]] std::uint64_t buffer_bytes(std::size_t records, std::uint64_t stored_bytes) const;
  [[nodiscard]] std::unique_ptr<StagingBuffer> new_buffer() const;
  std::vector<Widening> widen(const WidenedField& images);
  void lay_out(void (Column::*place)(std::span<std::byte>, const std::byte*));
  void grow(std::size_t field, std::size_t size_bytes);

  std::shared_ptr<Accelerator> gpu_;
  std::span<const FieldSpec> fields_;
  std::optional<WidenedField> widened_;
  std::vector<std::uint64_t> extra_bytes_;  // By field: what it has needed beyond its estimate.
  std::size_t most_records_;
  std::uint64_t capacity_;  // In stored bytes.
  std::unique_ptr<StagingBuffer> buffer_;
  std::vector<Column> columns_;
  std::vector<std::uint64_t> ids_;
  std::size_t records_ = 0;
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t payload_bytes_ = 0;
  std::optional<Count> unpadded_;
  std::shared_ptr<BatchPool> home_;  // Only while the user has it.
};

}  // namespace forebay
