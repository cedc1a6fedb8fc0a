#pragma once

#include "runtime/job/platform.hpp"
#include "runtime/job/record_form.hpp"
#include "runtime/plan/overheads.hpp"
#include "runtime/recipe/transform.hpp"

namespace forebay {

// What a dataset's batches hold, and the memory that staging them takes.
struct BatchFormat {
  // Throws OptionError.
  BatchFormat(const Dataset& dataset, const Context& context);

  // As they are in the host's memory.
  [[nodiscard]] std::vector<FieldSpec> staged_fields(bool is_for_gpu) const;

  RecordForm records;  // That they are gathered from.
  std::span<const FieldSpec> parsed_fields;
  std::unique_ptr<const ImageTransform> images;  // Null unless images are decoded.
  Overheads overheads;
};

}  // namespace forebay
