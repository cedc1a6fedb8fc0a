#pragma once

#include <nanobind/nanobind.h>

namespace forebay::python {

// Adds jpeg_size() and jpeg_rows(), which _jpegs.py decodes with. Both raise RuntimeError if the
// file is damaged.
void bind_jpegs(nanobind::module_& module);

}  // namespace forebay::python
