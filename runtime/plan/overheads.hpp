#pragma once

#include <cstdint>

#include "forebay/options.hpp"
#include "formats/fields/decoder.hpp"
#include "runtime/plan/block_stats.hpp"

namespace forebay {

// What `dram` must hold besides blocks. A pure function of the dataset, `batch-size`, `repeat` and
// `dram`; never of the machine, because the computed sizes depend on it.
struct Overheads {
  Overheads(const Index& index, std::span<const FieldSpec> fields, const Options& options);
  // For Datums of one size.
  Overheads(std::uint64_t records, std::uint64_t record_bytes, const Options& options);

  // The stored bytes of the records that an ordinary staging buffer can take. A rare batch with
  // more gets a buffer of its own, one at a time.
  std::uint64_t ordinary_batch_bytes;
  std::uint64_t buffer_bytes;    // An ordinary buffer, with its bookkeeping.
  std::uint64_t oversize_bytes;  // The buffer of the largest possible batch; 0 if that is ordinary.
  std::uint64_t single_read_bytes;
  std::uint64_t index_bytes = 0;  // Paged in for the blocks in use.

  std::uint64_t order_bytes = 0;     // The order's own tables, and those of other ranks' blocks.
  std::uint64_t producer_bytes = 0;  // The buffer that produced blocks are read through.
  bool producer_grows = false;       // It takes up to a further 3/8 of any more `dram`.

  // One buffer for the trainer to hold, and one to fill.
  static constexpr std::uint64_t kFewestBuffers = 2;
  std::uint64_t most_buffers;  // That the share of `dram` set aside for staging can hold.

  [[nodiscard]] std::uint64_t staging_bytes(std::uint64_t buffers) const {
    return buffers * buffer_bytes + oversize_bytes;
  }
  [[nodiscard]] std::uint64_t total_bytes(std::uint64_t buffers, const BlockStats& blocks) const {
    return staging_bytes(buffers) + single_read_bytes + producer_bytes + index_bytes + order_bytes +
           table_bytes(blocks);
  }
  // The least `dram` for a job that now needs `bytes`, given that some overheads grow with `dram`.
  [[nodiscard]] std::uint64_t least_dram(std::uint64_t bytes) const;
  static std::uint64_t producer_share(std::uint64_t dram);
  // For the layout, the slots, the orders of the epochs in flight and the visits under way.
  static std::uint64_t table_bytes(const BlockStats& blocks);

 private:
  struct Records {
    std::uint64_t in_batch;
    std::uint64_t mean_bytes;
    std::uint64_t largest_bytes;
    std::uint64_t largest_batch_bytes;
  };
  Overheads(const Records& records, std::span<const FieldSpec> fields, std::uint64_t dram);
  [[nodiscard]] std::uint64_t index_share(std::uint64_t dram) const;

  std::uint64_t whole_index_bytes_ = 0;
  double index_fraction_ = 0;  // Of a block and its offsets together.
};

}  // namespace forebay
