#include "runtime/pipeline/image_stage.hpp"

namespace forebay {

ImageStage::ImageStage(const Setup& setup)
    : setup_(setup), are_inputs_(setup.parsed_fields.size()) {
  for (const std::size_t field : setup.transform.inputs()) are_inputs_[field] = true;
}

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

void ImageStage::describe(std::size_t record, const Origin& origin) {
  const ImageTransform& transform = setup_.transform;
  Image& image = spare_[record];
  image.origin = origin;
  image.failure = nullptr;
  image.inputs.clear();
  for (const std::size_t field : transform.inputs())
    image.inputs.push_back(value_of(field, record));
  image.forms.resize(transform.outputs().size());
  image.targets.resize(transform.outputs().size());
  const FieldValue& file = image.inputs[0];
  try {
    for (std::size_t output = 0; output < image.forms.size(); ++output)
      transform.describe(image.inputs, transform.outputs()[output], type_, image.forms[output]);
  } catch (const std::exception&) {
    image.failure = std::current_exception();
  }
  image.is_left_encoded = setup_.leaves_jpegs && transform.is_plain_jpeg(file);
  if (image.is_left_encoded) image.forms[0] = {file.type, {file.shape.begin(), file.shape.end()}};
  if (has_noted_turn_ || !transform.leaves_turned(file)) return;
  has_noted_turn_ = true;
  setup_.notes.note(
      "some images have an EXIF orientation, which is ignored, as in torchvision; set `upright` to "
      "obey it");
}

void ImageStage::decode() {
  const auto decode_one = [&](std::size_t record) {
    Image& image = images_[record];
    if (image.failure) return;
    if (image.is_left_encoded) return void(copy_bytes(image.inputs[0].bytes, image.targets[0]));
    try {
      setup_.transform.apply(image.inputs, image.origin.seed, type_, image.targets);
    } catch (const std::exception&) {
      image.failure = std::current_exception();
    }
  };
  if (setup_.image_threads != nullptr)
    return setup_.image_threads->for_each(images_.size(), decode_one);
  for (std::size_t record = 0; record < images_.size(); ++record) decode_one(record);
}

void ImageStage::finish(std::span<const Origin> origins, StagedBatch& staged) {
  parsed_->send();
  const ElementType type = staged.is_widened() ? ElementType::uint8 : setup_.transform.type();
  if (std::exchange(type_, type) != type || image_room_.name.empty())
    image_room_ = setup_.transform.fields_with(type)[setup_.transform.field()];
  spare_.resize(std::max(spare_.size(), origins.size()));
  std::size_t count = 0;
  for (const Origin& origin : origins) {
    if (count < parsed_->ids().size() && parsed_->ids()[count] == origin.id)
      describe(count++, origin);
  }
  images_ = std::span(spare_).first(count);

  lay_out(origins.size(), staged);
  warn_if_past_budget(staged);
  decode();
  if (std::ranges::all_of(images_, std::logical_not(), &Image::failure)) return;
  report_failures();
  close_gaps(staged);
  // With fewer records nothing grows, so the pixels stay where they now are.
  lay_out(origins.size(), staged);
}

void ImageStage::close_gaps(const StagedBatch& staged) {
  const std::span<const Output> outputs = setup_.transform.outputs();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    std::byte* end = staged.space_of(outputs[output].field);
    for (const Image& image : images_) {
      if (image.failure) continue;
      std::memmove(end, image.targets[output], image.forms[output].size_bytes());
      end += image.forms[output].size_bytes();
    }
  }
}

// Everything but the outputs' own values.
void ImageStage::lay_out(std::size_t records, StagedBatch& staged) {
  const std::span<const Output> outputs = setup_.transform.outputs();
  staged.begin(records, stored_bytes_);
  staged.count_payload(parsed_->payload_bytes());
  for (std::size_t record = 0; record < images_.size(); ++record) {
    if (record + parsed_->padding() == images_.size()) staged.begin_padding();
    const Image& image = images_[record];
    if (image.failure) continue;
    for (std::size_t field = 0; field < are_inputs_.size(); ++field) {
      if (are_inputs_[field]) continue;
      const FieldValue value = value_of(field, record);
      staged.add_copy(field, value.type, value.shape, value.bytes);
    }
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const ImageTransform::Form& form = image.forms[output];
      staged.add(outputs[output].field, form.type, form.shape, form.size_bytes());
    }
    staged.end_record(image.origin.id, 0);
  }
  // Only now, since a field that grows moves them all.
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    std::byte* next = staged.space_of(outputs[output].field);
    for (Image& image : images_) {
      if (!image.failure)
        image.targets[output] = std::exchange(next, next + image.forms[output].size_bytes());
    }
  }
}

void ImageStage::warn_if_past_budget(const StagedBatch& staged) const {
  const std::uint64_t pixel_bytes = staged.columns()[setup_.transform.field()].bytes().size();
  if (pixel_bytes <= 2 * image_room_.room_for(most_records_, capacity_) + kMiB) return;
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
