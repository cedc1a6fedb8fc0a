#pragma once

#include <nanobind/nanobind.h>

#include "runtime/job/field_kinds.hpp"
#include "runtime/job/job.hpp"

namespace forebay::python {

// What the package needs to know of an open job: the Facts of _native.pyi.
nanobind::dict describe(const Job& job);

nanobind::list names_of(const std::vector<FieldKind>& kinds);

}  // namespace forebay::python
