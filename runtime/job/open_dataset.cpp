#include "runtime/job/open_dataset.hpp"

#include "formats/registry/detect.hpp"
#include "runtime/dataset/cached_copies.hpp"

namespace forebay {
namespace {

std::unique_ptr<Format> open_with(const IoSetup& io, const std::string& name,
                                  const Context& context) {
  CachedCopies copies(context.cache(), *context.notes);
  return open_format(name, {context.options, io, *context.notes, copies});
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
