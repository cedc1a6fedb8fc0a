#include "runtime/shrink/shrunk_records.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"

namespace forebay {
namespace {

std::size_t require_image_to_shrink(const Dataset& dataset, const Options& options) {
  if (const auto image = Shrinker::find_image(dataset, options)) return *image;
  throw OptionError(fmt::format(
      "shrink: {} has no field that is plainly its image; name one as `image`, or leave it unset",
      dataset.name()));
}

void warn_of_coordinates(const Dataset& dataset, Notes& notes) {
  for (const FieldSpec& field : dataset.decoder().fields()) {
    const std::string name = lower_case(field.name);
    for (const char* const word : {"box", "keypoint", "landmark", "polygon"}) {
      if (name.find(word) == std::string::npos) continue;
      notes.warn(fmt::format(
          "`shrink` does not scale {}; if that counts pixels, scale it in a transform, or leave "
          "`shrink` unset",
          quote(field.name)));
    }
  }
}

}  // namespace

ShrunkRecords::ShrunkRecords(const Dataset& dataset, const Options& options, Notes& notes)
    : dataset_(dataset),
      stored_(dataset.format().frame_decoder()),
      shrinker_(dataset, require_image_to_shrink(dataset, options), options),
      sample_(dataset, shrinker_),
      key_(checksum(fmt::format("{} {} {} {}", options.shrink.value_or(0), options.shrink_quality,
                                shrinker_.image(), sample_.digest()))) {
  // Rows hold the delivered fields, with their classes numbered.
  for (const FieldSpec& field : dataset.decoder().fields()) key_ = checksum(field.name, key_);
  key_ = checksum(options.masks, key_);
  for (const std::string& name : dataset.class_names()) key_ = checksum(name, key_);
  warn_of_coordinates(dataset, notes);
  notes.note(sample_.has_effect()
                 ? fmt::format("`shrink` makes a sample of the records {:.1f} times smaller",
                               sample_.ratio())
                 : "`shrink` leaves a sample of the images as they are: they are small, or are not "
                   "opaque images of 8 bits");
}

void ShrunkRecords::refine_sizes(BlockLayout& layout) const {
  const Index& index = dataset_.index();
  for (BlockId block{}; block < layout.size(); ++block) {
    if (stored_ == nullptr) layout.expect_reads(block, layout[block].source_bytes);
    double bytes = 0;
    for (const RecordId id : layout.records_in(block, index))
      bytes += sample_.row_bytes(index.extent(id).size);
    layout.expect_table(block, SizeGuess{bytes, sample_.spread()});
  }
  index.drop_pages();
}

std::uint64_t ShrunkRecords::read_ahead_bytes() const {
  // A block for each of 16 threads.
  return std::max(input().read_ahead_bytes(), 256 * kMiB);
}

std::vector<FrameDecoder::Task> ShrunkRecords::plan(std::span<const Extent> records,
                                                    std::string_view /*only_field*/) const {
  const auto extents = std::make_shared<const std::vector<Extent>>(records.begin(), records.end());
  std::vector<Task> tasks =
      stored_ != nullptr ? stored_->plan(records, "") : std::vector{Task{*extents, copy_inputs}};
  for (Task& task : tasks) {
    task.decode = [this, extents, decode = std::move(task.decode)](std::span<const Bytes> inputs,
                                                                   const Emit& emit) {
      RowWriter row;
      decode(inputs, [&](std::size_t record, Bytes bytes) {
        shrinker_.shrink({bytes, (*extents)[record].offset}, row);
        emit(record, row.bytes());
      });
    };
  }
  return tasks;
}

}  // namespace forebay
