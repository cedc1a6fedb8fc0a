#pragma once

#include "formats/index/producer.hpp"
#include "formats/index/record_reader.hpp"

namespace forebay {

// Makes records that no file has as a run of bytes, such as the rows of a table that is stored by
// columns. Their extents in the index are only names, with about the right sizes. Thread-safe.
class FrameDecoder {
 public:
  // `record` counts those that plan() was given. The bytes are valid during the call.
  using Emit = std::function<void(std::size_t record, Bytes bytes)>;

  // Makes some of the records, from these extents of input(). A record that cannot be made is
  // emitted all the same, in a form that its Decoder refuses.
  struct Task {
    std::vector<Extent> inputs;
    std::function<void(std::span<const Bytes> inputs, const Emit& emit)> decode;
  };

  struct Sizes {
    std::uint64_t input_bytes = 0;
    std::uint64_t record_bytes = 0;  // An estimate, on the high side.
  };

  virtual ~FrameDecoder() = default;

  [[nodiscard]] virtual const Source& input() const = 0;
  // How much work must be queued, in bytes of input, to keep the storage and the CPUs busy.
  [[nodiscard]] virtual std::uint64_t read_ahead_bytes() const {
    return input().read_ahead_bytes();
  }
  // `records` ascend, and differ. If `only_field` is not empty, they may lack their other fields.
  // The tasks refer to this object.
  [[nodiscard]] virtual std::vector<Task> plan(std::span<const Extent> records,
                                               std::string_view only_field) const = 0;
  // Of all the records in a stretch of the format's source.
  [[nodiscard]] virtual Sizes sizes_of(Extent stretch) const = 0;
  // Called once the blocks' sizes are estimated from sizes_of(), in case it knows better.
  virtual void refine_sizes(BlockLayout& /*layout*/) const {}
  // The memory that its own tables take.
  [[nodiscard]] virtual std::uint64_t table_bytes() const = 0;
  // The most that one task takes while it decodes, besides its inputs and records.
  [[nodiscard]] virtual std::uint64_t scratch_bytes() const { return 0; }
};

// A task that emits its inputs as they are.
inline void copy_inputs(std::span<const Bytes> inputs, const FrameDecoder::Emit& emit) {
  for (std::size_t record = 0; record < inputs.size(); ++record) emit(record, inputs[record]);
}

// `frames` and `index` must outlive the results. `dram` is the option.
std::unique_ptr<Producer> make_frame_producer(const FrameDecoder& frames, const Index& index,
                                              std::uint64_t dram);
// The most memory that such a producer holds, besides the blocks. The bound is tighter once the
// blocks are cut and their sizes estimated.
std::uint64_t frame_producer_bytes(const FrameDecoder& frames, const Index& index,
                                   std::uint64_t dram, const BlockLayout* layout = nullptr);
// It holds about twice `buffer_bytes`, or else one frame.
std::unique_ptr<RecordReader> make_frame_reader(const FrameDecoder& frames,
                                                std::uint64_t buffer_bytes,
                                                std::string_view only_field);

}  // namespace forebay
