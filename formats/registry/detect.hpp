#pragma once

#include "formats/format.hpp"
#include "formats/open_context.hpp"

namespace forebay {

// Finds the files that a name stands for, here or on a server, tells their format from their
// content unless `format` states it, and opens them. Throws Error.
std::unique_ptr<Format> open_format(const std::string& stated_name, const OpenContext& context);

}  // namespace forebay
