#pragma once

#include "runtime/engine.hpp"

namespace forebay::cli {

// A PNG of up to 64 of a batch's records: each view and mask, above the record's id and label. The
// job decodes images, on the CPU.
std::string contact_sheet(const Job& job, const Batch& batch);

}  // namespace forebay::cli
