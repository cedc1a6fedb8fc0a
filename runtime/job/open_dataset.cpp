#include "runtime/job/open_dataset.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"
#include "formats/registry/detect.hpp"
#include "runtime/dataset/cached_copies.hpp"
#include "runtime/dataset/view.hpp"

namespace forebay {
namespace {

std::vector<std::string> names_in(const std::string& lines) {
  std::error_code unknown;
  if (lines.find('\n') == std::string::npos || std::filesystem::exists(lines, unknown))
    return {lines};
  std::vector<std::string> names;
  for (std::string_view rest = lines; !rest.empty();) names.emplace_back(take_until(rest, '\n'));
  return names;
}

std::unique_ptr<Format> open_with(const IoSetup& io, const std::string& lines,
                                  const Context& context) {
  const Options& options = context.options;
  const std::vector<std::string> names = names_in(lines);
  if (const std::size_t weights = parse_weights(options.weights).size();
      weights > 0 && (weights != names.size() || weights == 1)) {
    throw OptionError(
        fmt::format("weights: it has {}, for {} dataset{}; name several, and give each one weight",
                    weights, names.size(), names.size() == 1 ? "" : "s"));
  }
  if (names.size() > 1 && !SubsetChoice(options.subset).ids.empty())
    throw OptionError("subset: ids are those of one dataset; give a part, such as 0:90%");
  const auto open = [&](const std::string& name) {
    CachedCopies copies(context.cache(), *context.notes);
    return open_format(name, {options, io, *context.notes, copies});
  };
  if (names.size() == 1 && options.subset.empty()) return open(names[0]);
  std::vector<std::unique_ptr<const Dataset>> members;
  members.reserve(names.size());
  for (const std::string& name : names) {
    members.push_back(std::make_unique<Dataset>(open(name), context.cache(), options,
                                                *context.notes, Dataset::Extras{}));
  }
  return make_view(std::move(members), options);
}

}  // namespace

FormatOpener opener_for(const std::filesystem::path& name) {
  return [name](const Context& context) { return open_with(context.io, name, context); };
}

std::unique_ptr<Format> open_for_probing(const std::filesystem::path& name,
                                         const Context& context) {
  IoSetup io = context.io;
  io.use_page_cache = false;
  return open_with(io, name, context);
}

}  // namespace forebay
