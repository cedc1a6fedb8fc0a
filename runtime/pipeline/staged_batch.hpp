#pragma once

#include <memory>
#include <vector>

#include "device/staging_buffer.hpp"
#include "formats/decoder.hpp"
#include "runtime/pipeline/column.hpp"

namespace forebay {

class BatchPool;

// What a Batch owns: a staging buffer, and the description of what is in it. It is used again and
// again, so that staging a batch allocates nothing. For one thread at a time.
class StagedBatch final : public FieldWriter {
 public:
  // Room for `records` whose stored sizes add up to `stored_bytes`.
  StagedBatch(std::shared_ptr<Accelerator> gpu, std::span<const FieldSpec> fields,
              std::size_t records, std::uint64_t stored_bytes);

  // Empties it for `records` of `stored_bytes` in all. May wait for its last copy to a GPU.
  void begin(std::size_t records, std::uint64_t stored_bytes);
  std::byte* add(std::size_t field, ElementType type, std::span<const std::int64_t> shape,
                 std::size_t size_bytes) override {
    return columns_[field].add(type, shape, size_bytes);
  }
  // Once every record has been added. Starts the copy to a GPU.
  void send();

  [[nodiscard]] std::span<std::uint64_t> ids() { return ids_; }
  [[nodiscard]] std::span<const Column> columns() const { return columns_; }
  [[nodiscard]] std::uint64_t stored_bytes() const { return stored_bytes_; }

 private:
  friend class BatchPool;

  std::span<const FieldSpec> fields_;
  std::uint64_t capacity_;  // In stored bytes.
  StagingBuffer buffer_;
  std::vector<Column> columns_;
  std::vector<std::uint64_t> ids_;
  std::uint64_t stored_bytes_ = 0;
  std::shared_ptr<BatchPool> home_;  // Only while the user has it.
};

}  // namespace forebay
