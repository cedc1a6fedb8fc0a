#pragma once

#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay::tar {

// Tells `scan` of each sample of each archive, and leaves a stored SampleLayout as its schema.
// `stated_classes` are those of the option. Throws DataError.
void scan_archives(const FileSet& files, std::span<const std::string> stated_classes, Scan& scan);

}  // namespace forebay::tar
