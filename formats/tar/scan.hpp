#pragma once

#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay::tar {

// Reports each sample to `scan`, and leaves a serialized SampleLayout as its schema.
// `stated_classes` come from the option `classes`. Throws DataError.
void scan_archives(const FileSet& files, std::span<const std::string> stated_classes, Scan& scan);

}  // namespace forebay::tar
