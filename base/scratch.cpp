#include "base/scratch.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <string>

#include "forebay/error.hpp"

namespace forebay {

void Scratch::grow(std::uint64_t size_bytes) {
  const bool was_file = static_cast<bool>(file_);
  if (size_bytes > 4 * kMiB) {
    // Not /tmp, which is often memory.
    const char* const named = std::getenv("TMPDIR");
    const std::string directory = named != nullptr && *named != '\0' ? named : "/var/tmp";
    if (!was_file) file_ = unnamed_file_in(directory);
    if (const int code = file_ ? preallocate(file_.get(), 0, size_bytes) : errno; code != 0) {
      throw Error(
          fmt::format("{}: cannot make a temporary file of {} for the index: {}; set TMPDIR to a "
                      "directory with room",
                      directory, format_size(size_bytes), errno_text(code)));
    }
  }
  Mapping larger =
      file_ ? Mapping::of_file(file_.get(), size_bytes) : Mapping::anonymous(size_bytes);
  if (!was_file) std::ranges::copy(memory_.bytes(), larger.data());
  memory_ = std::move(larger);
}

Mapping map_scratch(std::uint64_t size_bytes) {
  Scratch scratch;
  scratch.grow(size_bytes);
  return std::move(scratch).release();
}

}  // namespace forebay
