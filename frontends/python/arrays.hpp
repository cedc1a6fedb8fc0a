#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "runtime/pipeline/column.hpp"

// Batches and their fields, as Python sees them.
namespace forebay::python {

// Defines Batch and Field.
void bind_arrays(nanobind::module_& module);

// A Batch, which lives as long as anything that was made from it. `gpu` is where its fields are.
nanobind::object to_python(Batch batch, std::optional<int> gpu);

// The first record's value, as a NumPy array with memory of its own.
nanobind::object copy_to_numpy(const Column& column);

}  // namespace forebay::python
