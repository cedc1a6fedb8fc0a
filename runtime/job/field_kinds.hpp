#pragma once

#include <vector>

#include "runtime/job/batch_format.hpp"

namespace forebay {

// What a field is in every batch, for front ends that give each kind a type of its own.
enum class FieldKind {
  even,    // Its records have one shape, as far as the index and a sample show.
  ragged,  // They do not.
  text,    // UTF-8 as uint8, or code points as uint32, perhaps with zeros at the end.
  name,    // A record's name, as its file system has it.
};

// Whether a field that the survey has `seen` is delivered as text.
bool is_text(const FieldSpec& field, const FieldSurvey& seen, const Dataset& dataset);

// The kind of each field of a batch. If images keep their own sizes, this reads a few dozen
// records. Throws DataError.
std::vector<FieldKind> field_kinds(const Dataset& dataset, const BatchFormat& batches,
                                   const Options& options);

}  // namespace forebay
