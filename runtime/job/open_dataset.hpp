#pragma once

#include "formats/format.hpp"
#include "runtime/job/platform.hpp"

namespace forebay {

// The result may refer to the context. Throws Error.
using FormatOpener = std::function<std::unique_ptr<Format>(const Context& context)>;

// Opens what a user named, in any format, here or on a server. Unpacked copies go to the cache.
FormatOpener opener_for(const std::filesystem::path& name);

// The same, but read from the disk even where the page cache has it.
std::unique_ptr<Format> open_for_probing(const std::filesystem::path& name, const Context& context);

}  // namespace forebay
