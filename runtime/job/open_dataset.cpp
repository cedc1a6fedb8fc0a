#include "runtime/job/open_dataset.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"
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
  const auto open = [&](const std::string& name, const Options& stated, Notes& notes) {
    CachedCopies copies(context.cache(), notes);
    return open_format(name, {stated, io, notes, copies});
  };
  const auto index = [&](const std::string& name, const Options& stated, Notes& notes) {
    return std::make_unique<Dataset>(open(name, stated, notes), context.cache(), stated, notes,
                                     Dataset::Extras{});
  };
  if (names.size() == 1 && options.subset.empty()) return open(names[0], options, *context.notes);
  std::vector<std::unique_ptr<const Dataset>> members;
  std::vector<std::vector<IdRun>> runs;
  for (const std::string& name : names) {
    const Dataset& member = *members.emplace_back(index(name, options, *context.notes));
    const auto is_sorted = [&] {
      if (options.label.empty() && options.ignore.empty())
        return member.survey().sorted_classes > 0;
      Options plain = options;
      plain.label = plain.ignore = plain.fields = plain.classes = "";
      plain.raw = true;
      MutedNotes muted(*context.notes);
      return index(name, plain, muted)->survey().sorted_classes > 0;
    };
    runs.push_back(subset_of(member, options.subset, is_sorted, *context.notes));
  }
  return make_view(std::move(members), std::move(runs), options);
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
