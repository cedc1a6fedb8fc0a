#pragma once

#include "formats/npy/array.hpp"
#include "formats/open_context.hpp"

namespace forebay::npy {

// A copy of `files`, whose headers are `arrays`, with the data of each in C order. The headers stay
// as they are. Throws Error.
FileSet in_c_order(const FileSet& files, std::span<const Array> arrays, const OpenContext& context);

}  // namespace forebay::npy
