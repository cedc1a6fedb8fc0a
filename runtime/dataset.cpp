#include "runtime/dataset.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr const char* kIndexSuffix = ".index";

}  // namespace

Dataset::Dataset(std::unique_ptr<Format> format, const CacheDirectory* cache, bool raw,
                 Notes& notes)
    : format_(std::move(format)),
      location_key_(checksum(format_->identity().location)),
      key_(checksum(format_->identity().version, location_key_)) {
  if (cache == nullptr || !load_index(*cache, notes)) build_index(cache, notes);
  for (const std::string& remark : survey_.remarks) notes.note(remark);
  if (raw) decoder_ = &bytes_decoder();
}

std::string Dataset::cache_name() const {
  return fmt::format("{:016x}-{:016x}", location_key_, key_);
}

bool Dataset::adopt(std::span<const std::byte> image) {
  const std::optional<Index> index = Index::open(image, key_);
  if (!index) return false;
  index_ = *index;
  survey_ = Survey::parse(index_.attachment());
  for (const Decoder* decoder : format_->decoders()) {
    if (decoder->name() == survey_.decoder) decoder_ = decoder;
  }
  return decoder_ != nullptr;
}

bool Dataset::load_index(const CacheDirectory& cache, Notes& notes) {
  try {
    cache.tidy(fmt::format("{:016x}-", location_key_), cache_name());
    std::optional<CacheFile> file = cache.find(cache_name() + kIndexSuffix);
    if (!file) return false;
    index_image_ = Mapping::of_file(file->fd.get(), file->size_bytes);
    if (adopt(index_image_.bytes())) {
      index_file_ = std::move(file);
      return true;
    }
    notes.warn(fmt::format("{} is damaged, or from another release; indexing the dataset again",
                           file->path.string()));
    cache.remove(cache_name() + kIndexSuffix);
  } catch (const Error& error) {
    notes.warn(fmt::format("{}; indexing the dataset again", error.what()));
  }
  return false;
}

void Dataset::build_index(const CacheDirectory* cache, Notes& notes) {
  IndexBuilder builder(source());
  const ScanResult scan = format_->scan(builder, notes);
  if (builder.records() == 0) {
    throw DataError(fmt::format(
        "{}: the dataset has no records; check that the program that wrote it committed them",
        source().name()));
  }
  builder.seal();
  scanned_bytes_ = scan.bytes_read;
  Survey survey = take_survey(*format_, builder, scanned_bytes_);
  if (!scan.remark.empty()) survey.remarks.push_back(scan.remark);
  const std::string attachment = survey.serialize();
  const std::uint64_t image_bytes = builder.image_bytes(attachment);

  if (cache != nullptr) {
    try {
      CacheFile file = cache->reserve_temporary(image_bytes);
      file.allocate(0, image_bytes);
      index_image_ = Mapping::of_file(file.fd.get(), image_bytes);
      // Not flushed: if a crash tears it, its checksum fails and it is built again.
      builder.write(index_image_.bytes(), key_, attachment);
      cache->publish(file, cache_name() + kIndexSuffix);
      index_file_ = std::move(file);
    } catch (const Error& error) {
      notes.note(fmt::format("the index is not kept for the next run: {}", error.what()));
    }
  }
  if (!index_file_) {
    index_image_ = map_scratch(image_bytes);
    builder.write(index_image_.bytes(), key_, attachment);
  }
  if (!adopt(index_image_.bytes())) throw std::logic_error("a new index does not open");
}

}  // namespace forebay
