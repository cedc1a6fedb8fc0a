#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "forebay/export.hpp"

namespace forebay {

class Column;
class StagedBatch;

// In the machine's byte order. Later releases may add types.
enum class ElementType {
  uint8,
  int64,
  float32,
  boolean,
  int8,
  int16,
  int32,
  uint16,
  uint32,
  uint64,
  float16,
  float64,
  complex64,
  complex128
};

// One field of a batch: the records' values, back to back. A view, valid while its Batch lives.
// On a GPU, data() and record() point to device memory; shapes and offsets are always on the host.
class FOREBAY_API Tensor {
 public:
  [[nodiscard]] std::string_view name() const;
  // uint8 if the records of this batch differ in type.
  [[nodiscard]] ElementType type() const;
  [[nodiscard]] const void* data() const;
  [[nodiscard]] std::size_t size_bytes() const;

  // Whether the records agree in type and shape.
  [[nodiscard]] bool dense() const;
  // {records, the shape of each...} if dense; otherwise {elements in all}.
  [[nodiscard]] std::span<const std::int64_t> shape() const;
  // Empty if dense; otherwise each record's byte offset in data(), and then size_bytes().
  [[nodiscard]] std::span<const std::uint64_t> offsets() const;

  // One record's share, dense or not. `index` must be below the batch's size. A null has no bytes
  // and no axes, and its tensor is never dense.
  [[nodiscard]] std::span<const std::byte> record(std::size_t index) const;
  [[nodiscard]] std::span<const std::int64_t> record_shape(std::size_t index) const;

 private:
  friend class Batch;
  explicit Tensor(const Column& column) : column_(&column) {}

  const Column* column_;
};

// A batch owns its memory. Keep it as long as you like, even past its Loader: the loader goes on
// with other buffers. It may be destroyed on any thread. On a GPU, its memory is reused only after
// the work that was queued on the epoch's stream before its destruction.
class FOREBAY_API Batch {
 public:
  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();

  [[nodiscard]] std::size_t size() const;
  // How many of its last records are only repeats, which give every rank a batch of the same size.
  // Leave them out of an evaluation.
  [[nodiscard]] std::size_t padding() const;
  // Each record's position in the dataset's stored order. On the host.
  [[nodiscard]] std::span<const std::uint64_t> ids() const;
  [[nodiscard]] std::vector<Tensor> fields() const;
  // Throws Error if there is no such field.
  [[nodiscard]] Tensor operator[](std::string_view name) const;
  // On a GPU, makes it ready for work on one more cudaStream_t, as for the epoch's. The stream must
  // outlive the batch.
  void use_on(void* stream) const;
  // Blocks until its GPU has done all the work that is queued. Call it before destroying a batch
  // that was used on a stream you cannot name. Throws DeviceError.
  void wait_for_gpu() const;

 private:
  friend class Engine;
  explicit Batch(std::unique_ptr<StagedBatch> staged);

  std::unique_ptr<StagedBatch> staged_;
};

}  // namespace forebay
