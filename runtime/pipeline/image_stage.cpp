#include "runtime/pipeline/image_stage.hpp"

namespace forebay {

StagedBatch& ImageStage::begin(std::size_t records, std::uint64_t stored_bytes) {
  stored_bytes_ = stored_bytes;
  const std::uint64_t capacity = std::max(stored_bytes, setup_.ordinary_bytes);
  if (capacity != capacity_ || records > most_records_) {
    parsed_.reset();
    parsed_ = std::make_unique<StagedBatch>(nullptr, setup_.parsed_fields, records, capacity);
    most_records_ = records;
    capacity_ = capacity;
  }
  parsed_->begin(records, stored_bytes);
  return *parsed_;
}

FieldValue ImageStage::value_of(std::size_t field, std::size_t record) const {
  const Column& column = parsed_->columns()[field];
  return {column.type(), column.record_shape(record), column.record(record)};
}

template <class Action>
void ImageStage::attempt(std::size_t record, Action action) {
  Image& image = images_[record];
  try {
    if (!image.failure) action(image, value_of(setup_.transform.field(), record));
  } catch (const std::exception&) {
    image.failure = std::current_exception();
  }
}

void ImageStage::finish(std::span<const Origin> origins, StagedBatch& staged) {
  const ImageTransform& transform = setup_.transform;
  parsed_->send();
  type_ = staged.is_widened() ? ElementType::uint8 : transform.type();
  images_.clear();
  for (const Origin& origin : origins) {
    const std::size_t record = images_.size();
    if (record == parsed_->ids().size() || parsed_->ids()[record] != origin.id) continue;
    images_.push_back({origin});
    attempt(record, [&](Image& image, const FieldValue& value) {
      image.shape = transform.shape_of(value);
      image.is_left_encoded = setup_.leaves_jpegs && transform.is_plain_jpeg(value);
      image.size_bytes = image.is_left_encoded
                             ? value.bytes.size()
                             : image.shape[0] * image.shape[1] * image.shape[2] * size_of(type_);
      if (has_noted_turn_ || !transform.leaves_turned(value)) return;
      has_noted_turn_ = true;
      setup_.notes.note(
          "some images have an EXIF orientation, which is ignored, as in torchvision; set "
          "`upright` to obey it");
    });
  }

  lay_out(origins.size(), staged);
  std::byte* const pixels = staged.space_of(transform.field());
  const auto decode = [&](std::size_t record) {
    attempt(record, [&](const Image& image, const FieldValue& value) {
      if (!image.is_left_encoded)
        transform.apply(value, image.origin.seed, type_, pixels + image.offset);
    });
  };
  if (setup_.image_threads != nullptr) {
    setup_.image_threads->for_each(images_.size(), decode);
  } else {
    for (std::size_t record = 0; record < images_.size(); ++record) decode(record);
  }
  if (std::ranges::all_of(images_, std::logical_not(), &Image::failure)) return;

  report_failures();
  std::byte* end = pixels;
  for (const Image& image : images_) {
    if (image.failure) continue;
    std::memmove(end, pixels + image.offset, image.size_bytes);
    end += image.size_bytes;
  }
  // With fewer records nothing grows, so the pixels stay where they now are.
  lay_out(origins.size(), staged);
}

// Everything but the pixels themselves.
void ImageStage::lay_out(std::size_t records, StagedBatch& staged) {
  staged.begin(records, stored_bytes_);
  staged.count_payload(parsed_->payload_bytes());
  std::size_t offset = 0;
  for (std::size_t record = 0; record < images_.size(); ++record) {
    if (record + parsed_->padding() == images_.size()) staged.begin_padding();
    Image& image = images_[record];
    if (image.failure) continue;
    image.offset = std::exchange(offset, offset + image.size_bytes);
    for (std::size_t field = 0; field < setup_.parsed_fields.size(); ++field) {
      if (field == setup_.transform.field() && !image.is_left_encoded) {
        staged.add(field, type_, image.shape, image.size_bytes);
      } else {
        const FieldValue value = value_of(field, record);
        staged.add_copy(field, value.type, value.shape, value.bytes);
      }
    }
    staged.end_record(image.origin.id, 0);
  }
  warn_if_past_budget(offset);
}

void ImageStage::warn_if_past_budget(std::uint64_t pixel_bytes) const {
  if (pixel_bytes <= 2 * setup_.transform.room_for(type_).room_for(most_records_, capacity_) + kMiB)
    return;
  setup_.notes.warn(
      "the images have far more pixels than their files' sizes suggest, so their batches take more "
      "than `dram` allows for; set `image-size`");
}

void ImageStage::report_failures() const {
  for (const Image& image : images_) {
    try {
      if (image.failure) std::rethrow_exception(image.failure);
    } catch (const BadRecord& bad) {
      setup_.bad_records.meet(image.origin.id, image.origin.offset, bad);
    }
  }
}

}  // namespace forebay
