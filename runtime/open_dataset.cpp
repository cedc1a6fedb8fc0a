#include "runtime/open_dataset.hpp"

#include "formats/registry/detect.hpp"

namespace forebay {

std::unique_ptr<Format> open_dataset(const std::string& name, const Options& options,
                                     const IoSetup& io, const CacheDirectory* cache, Notes& notes) {
  CachedCopies copies(cache, notes);
  return open_format(name, {options, io, notes, copies});
}

Job::OpenFormat opening_of(const std::filesystem::path& name) {
  return [name](const Job& job) {
    return open_dataset(name, job.options(), job.parts().io, job.cache(), job.notes());
  };
}

std::unique_ptr<Format> open_for_probing(const std::filesystem::path& path, const Job& job) {
  IoSetup io = job.parts().io;
  io.use_page_cache = false;
  return open_dataset(path, job.options(), io, job.cache(), job.notes());
}

}  // namespace forebay
