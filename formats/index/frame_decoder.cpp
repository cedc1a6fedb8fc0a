#include "formats/index/frame_decoder.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "base/cpus.hpp"
#include "base/url.hpp"

namespace forebay {
namespace {

using Task = FrameDecoder::Task;

// Tasks, and memory for their inputs. Inputs that overlap, or nearly meet, share a read.
class LoadedTasks {
 public:
  explicit LoadedTasks(std::vector<Task> tasks) : tasks_(std::move(tasks)) {
    constexpr std::uint64_t kMostBytesBetween = 16 * kKiB;
    std::vector<Extent> inputs;
    for (const Task& task : tasks_)
      std::ranges::copy_if(task.inputs, std::back_inserter(inputs), &Extent::size);
    std::ranges::sort(inputs, {}, &Extent::offset);
    std::uint64_t size_bytes = 0;
    for (const Extent input : inputs) {
      const Extent pages = input.pages();
      if (runs_.empty() || pages.offset > runs_.back().pages.end() + kMostBytesBetween)
        runs_.push_back({{pages.offset, 0}, size_bytes});
      const std::uint64_t growth = left_after(pages.end(), runs_.back().pages.end());
      runs_.back().pages.size += growth;
      size_bytes += growth;
    }
    memory_ = Mapping::for_reads(std::max(size_bytes, kPageBytes));
    // Takes the page faults now. On the HTTP client's one thread, they would delay every reply.
    for (std::uint64_t page = 0; page < size_bytes; page += kPageBytes) memory_.data()[page] = {};
  }

  // It refers to this object.
  [[nodiscard]] ExtentReader::Request reads() const {
    return {.count = runs_.size(),
            .extent_of = [this](std::uint64_t run) { return runs_[run].pages; },
            .into = memory_.data()};
  }

  void decode(const FrameDecoder::Emit& emit) const {
    std::vector<Bytes> inputs;
    for (const Task& task : tasks_) {
      inputs.clear();
      for (const Extent input : task.inputs) inputs.push_back(bytes_of(input));
      task.decode(inputs, emit);
    }
  }

 private:
  [[nodiscard]] Bytes bytes_of(Extent input) const {
    if (input.size == 0) return {};
    const BlockExtent& run =
        *(std::ranges::partition_point(
              runs_, [&](const BlockExtent& each) { return each.pages.offset <= input.offset; }) -
          1);
    return {memory_.data() + run.offset_in_block + input.offset - run.pages.offset, input.size};
  }

  std::vector<Task> tasks_;
  std::vector<BlockExtent> runs_;
  Mapping memory_;
};

std::uint64_t largest_input_bytes(const FrameDecoder& frames, const Index& index,
                                  std::uint64_t dram) {
  std::uint64_t bytes = std::min(16 * kMiB, dram / 16);
  for (const Frame& frame : index.frames())
    bytes = std::max(bytes, frames.sizes_of(frame.extent).input_bytes);
  return bytes;
}

// What a producer holds besides the inputs of two blocks and the scratch of one decoder. Reading
// and decoding share it, so the slower of the two has nearly all.
std::uint64_t shared_bytes(const FrameDecoder& frames, std::uint64_t dram) {
  // A server gives what is under way once in each round trip, so it gets more of a small budget.
  const std::uint64_t share =
      is_url(frames.input().name()) ? std::clamp(256 * kMiB, dram / 8, dram / 4) : dram / 8;
  return std::min(2 * frames.read_ahead_bytes(), share);
}

class FrameProducer final : public Producer {
 public:
  FrameProducer(const FrameDecoder& frames, const Index& index, std::uint64_t dram)
      : Producer(frames.input()), frames_(frames), index_(index) {
    constexpr std::uint32_t kMostDecoders = 32;
    const std::uint64_t shared = shared_bytes(frames, dram);
    const std::uint64_t scratch = frames.scratch_bytes();
    // More than a block, so that one is read while another is decoded.
    const std::uint64_t inputs = shared + largest_input_bytes(frames, index, dram);
    // The plan is made from this bound, so it must not depend on the number of CPUs.
    pending_bytes_ = std::min(frames.read_ahead_bytes(), inputs);
    // The first decoder's scratch is budgeted apart. The others' may take two thirds of `shared`.
    decoders_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(
        std::min(bound_cpus(), kMostDecoders), 1 + 2 * shared / 3 / (scratch + 1)));
    held_bytes_ = inputs - (decoders_ - 1) * scratch;
  }

  [[nodiscard]] std::uint64_t most_pending_bytes() const override { return pending_bytes_; }
  [[nodiscard]] std::uint64_t most_held_bytes() const override { return held_bytes_; }
  [[nodiscard]] std::uint32_t decoders() const override { return decoders_; }

  void estimate_sizes(BlockLayout& layout) const override {
    for (BlockId id{}; id < layout.size(); ++id) {
      const Block& block = layout[id];
      const RecordId last = layout.is_extra(id)
                                ? layout.records_in(id, index_).back()
                                : index_.id_at(Position{block.first_position + block.records - 1});
      const Extent stretch{block.first_offset, index_.extent(last).end() - block.first_offset};
      FrameDecoder::Sizes sizes = frames_.sizes_of(stretch);
      if (block.record_bytes < stretch.size) {
        // Some of the stretch's records, which chance may make larger than the rest.
        const double share = static_cast<double>(block.record_bytes) /
                             static_cast<double>(stretch.size) *
                             (1 + 3 / std::sqrt(static_cast<double>(block.records)));
        sizes.record_bytes = static_cast<std::uint64_t>(std::min(1.0, share) *
                                                        static_cast<double>(sizes.record_bytes));
        sizes.input_bytes = 0;
        for (const BlockExtent& extent : layout.extents(id)) {
          // Its first and last page may reach into frames that are not read.
          const std::uint64_t edge = std::min(kPageBytes, extent.pages.size / 2 - 1);
          sizes.input_bytes +=
              frames_.sizes_of({extent.pages.offset + edge, extent.pages.size - 2 * edge})
                  .input_bytes;
        }
        sizes.input_bytes = std::min(sizes.input_bytes, frames_.sizes_of(stretch).input_bytes);
      }
      layout.expect_table(id, RecordTable::bytes_for(block.records) + sizes.record_bytes);
      layout.expect_reads(id, sizes.input_bytes);
    }
    frames_.refine_sizes(layout);
  }

  [[nodiscard]] Recipe recipe(const BlockLayout& layout, BlockId block,
                              std::span<std::byte> room) const override {
    std::vector<RecordId> ids = layout.records_in(block, index_);
    std::vector<Extent> records(ids.size());
    std::ranges::transform(ids, records.begin(), [&](RecordId id) { return index_.extent(id); });
    const auto tasks = std::make_shared<const LoadedTasks>(frames_.plan(records, ""));
    return {.reads = tasks->reads(),
            .finish =
                [tasks, room, ids = std::move(ids)] {
                  RecordTable::Writer writer(room, ids.size());
                  tasks->decode(
                      [&](std::size_t record, Bytes bytes) { writer.add(ids[record], bytes); });
                  return writer.finish();
                },
            .decodes = true};
  }

 private:
  const FrameDecoder& frames_;
  const Index& index_;
  std::uint64_t pending_bytes_ = 0;
  std::uint64_t held_bytes_ = 0;
  std::uint32_t decoders_ = 1;
};

class FrameReader final : public RecordReader {
 public:
  FrameReader(const FrameDecoder& frames, std::uint64_t buffer_bytes, std::string_view only_field)
      : frames_(frames),
        buffer_bytes_(buffer_bytes),
        only_field_(only_field),
        reader_(frames.input(), kPageBytes) {}

  void read(std::uint64_t count, const ExtentReader::ExtentOf& extent_of,
            const ExtentReader::Receiver& receive) override {
    constexpr std::uint64_t kMostAtOnce = 1U << 16U;
    for (std::uint64_t first = 0, end = 0; first < count; first = end) {
      std::map<std::uint64_t, Extent> wanted;  // By offset.
      for (std::uint64_t bytes = 0; end < std::min(count, first + kMostAtOnce) &&
                                    (bytes <= buffer_bytes_ || !only_field_.empty());) {
        const Extent record = extent_of(end++);
        wanted[record.offset] = record;
        bytes += record.size;
      }
      std::vector<Extent> records;
      records.reserve(wanted.size());
      for (const auto& [offset, record] : wanted) records.push_back(record);
      const std::vector<std::string> made = make(records);
      for (std::uint64_t index = first; index < end; ++index) {
        const auto found =
            std::ranges::lower_bound(records, extent_of(index).offset, {}, &Extent::offset);
        receive(index, as_bytes(made[found - records.begin()]));
      }
    }
  }
  [[nodiscard]] std::uint64_t bytes_read() const override { return reader_.bytes_read(); }

 private:
  std::vector<std::string> make(std::span<const Extent> records) {
    std::vector<std::string> made(records.size());
    std::vector<Task> tasks = frames_.plan(records, only_field_);
    for (auto next = tasks.begin(); next != tasks.end();) {
      std::vector<Task> some;
      for (std::uint64_t bytes = 0; next != tasks.end() && bytes <= buffer_bytes_;) {
        for (const Extent input : next->inputs) bytes += input.size;
        some.push_back(std::move(*next++));
      }
      const LoadedTasks loaded(std::move(some));
      reader_.read(loaded.reads());
      loaded.decode([&](std::size_t record, Bytes bytes) { made[record] = as_text(bytes); });
    }
    return made;
  }

  const FrameDecoder& frames_;
  std::uint64_t buffer_bytes_;
  std::string only_field_;
  ExtentReader reader_;
};

}  // namespace

std::unique_ptr<Producer> make_frame_producer(const FrameDecoder& frames, const Index& index,
                                              std::uint64_t dram) {
  return std::make_unique<FrameProducer>(frames, index, dram);
}

std::uint64_t frame_producer_bytes(const FrameDecoder& frames, const Index& index,
                                   std::uint64_t dram, const BlockLayout* layout) {
  const std::uint64_t input_bytes = largest_input_bytes(frames, index, dram);
  // The fetcher passes its bound by a block.
  std::uint64_t block_bytes = input_bytes;
  if (layout != nullptr) {
    const Block largest = std::ranges::max(layout->blocks(), {}, &Block::read_bytes);
    block_bytes = std::min<std::uint64_t>(block_bytes, largest.read_bytes);
  }
  return round_up(shared_bytes(frames, dram) + input_bytes + block_bytes + frames.scratch_bytes() +
                  frames.table_bytes());
}

std::unique_ptr<RecordReader> make_frame_reader(const FrameDecoder& frames,
                                                std::uint64_t buffer_bytes,
                                                std::string_view only_field) {
  return std::make_unique<FrameReader>(frames, buffer_bytes, only_field);
}

}  // namespace forebay
