#include "formats/scratch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "forebay/error.hpp"

namespace forebay {

Mapping map_scratch(std::uint64_t size_bytes) {
  if (size_bytes <= 8 * kMiB) return Mapping::anonymous(size_bytes);

  // Not /tmp, which is often memory.
  const char* const named = std::getenv("TMPDIR");
  const std::string directory = named != nullptr && *named != '\0' ? named : "/var/tmp";
  std::string path = directory + "/forebay-XXXXXX";
  const UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  int code = errno;
  if (file) {
    ::unlink(path.c_str());
    code = preallocate(file.get(), 0, size_bytes);
  }
  if (!file || code != 0) {
    throw Error(fmt::format(
        "{}: cannot make a temporary file of {} for the index: {}; set TMPDIR to a directory with "
        "room",
        directory, format_size(size_bytes), errno_text(code)));
  }
  return Mapping::of_file(file.get(), size_bytes);
}

}  // namespace forebay
