#include "formats/left_out.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/fields/names.hpp"

namespace forebay {

void LeftOut::add(std::size_t file) {
  const std::string_view name = files_.relative_name(file);
  if (is_one_of(extension_of(name), {"csv", "tsv"})) return tables_.add(file);
  (is_bookkeeping(name) || is_named_like_document(name) ? known_ : doubtful_).add(file);
}

void LeftOut::report(Notes& notes) const {
  const auto describe = [&](const Group& group, std::string_view why) {
    const std::string path = files_.path(group.first);
    return group.count == 1 ? fmt::format("{} is left out, as {}", path, why)
                            : fmt::format("{} and {} more files are left out, as {}", path,
                                          group.count - 1, why);
  };
  if (known_.count > 0) notes.note(describe(known_, "no part of the data"));
  if (doubtful_.count > 0) {
    notes.warn(describe(doubtful_, "unlike the rest") +
               "; if that is wrong, name the dataset's files with a pattern");
  }
  if (tables_.count > 0) {
    notes.warn(describe(tables_, "unlike the rest") +
               "; if a table has the files' labels, name it as the dataset");
  }
}

}  // namespace forebay
