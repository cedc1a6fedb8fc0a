#include "formats/open_context.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"

namespace forebay {

void refuse_to_guess(const Options& options, const std::string& message) {
  if (!reads_as_version_1(options)) throw DataError(message);
}

void refuse_mixed_splits(const std::string& dataset, const std::string& splits,
                         const Options& options) {
  refuse_to_guess(options,
                  fmt::format("{}: it holds {}, which are named like different splits; name one of "
                              "them, as a folder or with a pattern, or name both in braces, as in "
                              "'{{train,val}}*'",
                              dataset, splits));
}

}  // namespace forebay
