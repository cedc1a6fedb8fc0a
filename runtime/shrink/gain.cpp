#include "runtime/shrink/gain.hpp"

#include <fmt/core.h>

#include "base/options/image.hpp"
#include "runtime/recipe/trial.hpp"
#include "runtime/shrink/sample.hpp"

namespace forebay {

std::optional<ShrinkGain> ShrinkGain::measure(const Dataset& dataset, const Options& options,
                                              const ImageTransform* images) try {
  constexpr std::uint32_t kUsualSide = 256;
  constexpr double kLeastGain = 1.3;
  const std::optional<std::size_t> image = Shrinker::find_image(dataset, options);
  if (options.shrink || options.raw || !image) return std::nullopt;
  const FieldSurvey& seen = *dataset.survey().field(dataset.decoder().fields()[*image].name);
  if (!seen.has_image_files && images == nullptr) return std::nullopt;

  Options shrinking = options;
  const std::uint32_t side = shrinking.shrink.emplace(std::max(kUsualSide, least_shrink(options)));
  const Shrinker shrinker(dataset, *image, shrinking);
  double before = 0;
  double after = 0;
  const ShrinkSample sample(dataset, shrinker, [&](StoredRecord stored, StoredRecord row) {
    if (images == nullptr) return;
    before += seconds_to_decode(*images, dataset.decoder(), stored);
    after += seconds_to_decode(*images, shrinker.decoder(), row);
  });
  if (sample.ratio() < kLeastGain || !sample.has_effect()) return std::nullopt;
  return ShrinkGain{side, sample.ratio(), after > 0 ? before / after : 0};
} catch (const Error&) {
  return std::nullopt;  // The job meets the same error, and tells of it.
}

std::string ShrinkGain::describe(bool is_for_disk, std::uint64_t kept_bytes,
                                 std::uint64_t total_bytes) const {
  std::string text =
      fmt::format("`shrink` {} would make the records {:.1f} times smaller", side, times_smaller);
  if (times_quicker > 0) text += fmt::format(" and {:.1f} times quicker to decode", times_quicker);
  if (is_for_disk && kept_bytes > 0) {
    const std::uint64_t left = left_after(
        total_bytes, static_cast<std::uint64_t>(static_cast<double>(kept_bytes) * times_smaller));
    text += left == 0 ? ", so that about all of them would stay cached"
                      : fmt::format(", so that an epoch would read about {} in place of {}",
                                    format_size(left), format_size(total_bytes - kept_bytes));
  }
  return text + " (it changes the pixels)";
}

}  // namespace forebay
