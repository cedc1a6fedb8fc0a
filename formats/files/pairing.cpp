#include "formats/files/pairing.hpp"

#include <fmt/core.h>

#include <map>

#include "forebay/error.hpp"
#include "formats/fields/names.hpp"

namespace forebay {
namespace {

using NamedFiles = std::vector<NamedFile>;

std::string_view first_folder(std::string_view stem) { return stem.substr(0, stem.find('/') + 1); }

// With the separator before it.
std::string_view last_word(std::string_view stem) {
  const std::string_view name = base_name(stem);
  return name.substr(std::min(name.find_last_of("._-"), name.size()));
}

// These return false, and change nothing, unless all the stems share that part.
bool drop_first_folder(NamedFiles& files) {
  const std::string_view folder = first_folder(files[0].stem);
  const auto has_it = [&](const NamedFile& each) { return each.stem.starts_with(folder); };
  if (folder.empty() || !std::ranges::all_of(files, has_it)) return false;
  for (NamedFile& each : files) each.stem.remove_prefix(folder.size());
  return true;
}

bool drop_last_word(NamedFiles& files) {
  const std::string_view word = last_word(files[0].stem);
  const auto has_it = [&](const NamedFile& each) { return each.stem.ends_with(word); };
  if (letter_runs(word).empty() || !std::ranges::all_of(files, has_it)) return false;
  for (NamedFile& each : files) each.stem.remove_suffix(word.size());
  return true;
}

[[noreturn]] void refuse_twins(const FileSet& all, std::size_t one, std::size_t other,
                               const char* trouble) {
  throw DataError(fmt::format("{}: {} and {} {}; leave one kind out with a pattern, or move it",
                              all.name(), quote(all.relative_name(one)),
                              quote(all.relative_name(other)), trouble));
}

std::optional<Pairing> pair_with_one_ending(const FileSet& all, const NamedFiles& images,
                                            const NamedFiles& masks) {
  std::map<std::string_view, std::size_t> by_stem;
  for (const NamedFile& image : images) {
    if (const auto [other, is_new] = by_stem.emplace(image.stem, by_stem.size()); !is_new)
      refuse_twins(all, images[other->second].file, image.file, "would have the same mask");
  }
  std::vector<const NamedFile*> candidates(images.size());
  std::map<std::string_view, std::size_t> endings;
  for (const NamedFile& mask : masks) {
    std::string_view stem = mask.stem;
    while (!by_stem.contains(stem) && !last_word(stem).empty())
      stem.remove_suffix(last_word(stem).size());
    const auto image = by_stem.find(stem);
    if (image == by_stem.end()) continue;
    if (const NamedFile* const other = std::exchange(candidates[image->second], &mask))
      refuse_twins(all, other->file, mask.file, "are masks of the same image");
    ++endings[mask.stem.substr(stem.size())];
  }
  if (endings.empty()) return std::nullopt;

  // The commonest; on a tie, none comes first.
  const std::string_view ending =
      std::ranges::max_element(endings, {}, [](const auto& each) { return each.second; })->first;
  Pairing pairing{std::vector<std::optional<std::size_t>>(images.size()), {}};
  for (const NamedFile& mask : masks) {
    const auto image = mask.stem.ends_with(ending)
                           ? by_stem.find(mask.stem.substr(0, mask.stem.size() - ending.size()))
                           : by_stem.end();
    if (image == by_stem.end()) {
      pairing.orphans.push_back(mask.file);
    } else {
      pairing.masks[image->second] = mask.file;
    }
  }
  return pairing;
}

}  // namespace

Pairing pair_by_name(const FileSet& all, std::span<const NamedFile> images,
                     std::span<const NamedFile> masks) {
  NamedFiles shortened(images.begin(), images.end());
  const NamedFiles whole(masks.begin(), masks.end());
  do {
    // Never from both, or "train/7" would pair with "val/7".
    for (const bool is_from_masks : {true, false}) {
      std::array sides{shortened, whole};
      do {
        if (auto pairing = pair_with_one_ending(all, sides[0], sides[1]))
          return std::move(*pairing);
      } while (drop_first_folder(sides.at(is_from_masks ? 1 : 0)));
    }
  } while (drop_last_word(shortened));
  throw DataError(fmt::format(
      "{}: no mask is named like an image: one is {}, and an image is {}; rename them to agree",
      all.name(), quote(all.relative_name(masks[0].file)),
      quote(all.relative_name(images[0].file))));
}

}  // namespace forebay
