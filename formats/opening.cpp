#include "formats/opening.hpp"

#include "base/option_table.hpp"

namespace forebay {

void refuse_to_guess(const Options& options, const std::string& message) {
  if (!reads_as_version_1(options)) throw DataError(message);
}

}  // namespace forebay
