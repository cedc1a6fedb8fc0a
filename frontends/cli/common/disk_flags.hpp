#pragma once

#include "emulation/disk_profile.hpp"
#include "frontends/cli/common/arguments.hpp"

namespace forebay::cli {

// The disk that a command's flags describe: a profile, and figures that override it. The flags'
// names start with `prefix`. Throws OptionError.
DiskProfile disk_profile_from(const Arguments& arguments, const std::string& prefix);

}  // namespace forebay::cli
