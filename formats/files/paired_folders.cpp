#include "formats/files/paired_folders.hpp"

#include <fmt/format.h>

#include <map>

#include "base/checksum.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "formats/files/labelled_files.hpp"
#include "formats/left_out.hpp"

namespace forebay {
namespace {

using FilesByFolder = std::map<std::string_view, std::vector<std::size_t>>;

// Only files that are named like images.
FilesByFolder by_top_folder(const FileSet& files) {
  FilesByFolder folders;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const std::string_view name = files.relative_name(file);
    if (is_named_like_image(name) && !folder_of(name).empty())
      folders[name.substr(0, name.find('/'))].push_back(file);
  }
  return folders;
}

std::string_view choose_image_folder(const FilesByFolder& folders,
                                     std::span<const std::string_view> masks,
                                     const std::string& dataset) {
  std::vector<std::string_view> others;
  for (const auto& [name, files] : folders) {
    if (std::ranges::count(masks, name) == 0) others.push_back(name);
  }
  if (others.size() > 1) std::erase_if(others, std::not_fn(is_folder_of_images));
  if (others.size() == 1) return others[0];
  throw DataError(fmt::format(
      "{}: it is not clear which folder has the images; name both, as in '{}/{{photos,{}}}'",
      dataset, dataset, masks[0]));
}

// Its path within its top folder, without the extension.
std::string_view stem_of(const FileSet& files, std::size_t file) {
  const std::string_view name = files.relative_name(file);
  return without_extension(name.substr(name.find('/') + 1));
}

class Pairer {
 public:
  Pairer(const FileSet& all, std::span<const std::size_t> images) : all_(all), images_(images) {
    for (std::size_t image = 0; image < images.size(); ++image) {
      if (const auto [other, is_new] = by_stem_.emplace(stem_of(all, images[image]), image);
          !is_new)
        refuse_twins(images[other->second], images[image], "would have the same mask");
    }
  }

  // By image. A mask may add to its image's name, as "7_mask.png" does.
  std::vector<std::optional<std::size_t>> pair(std::span<const std::size_t> masks,
                                               LabelledFiles& labelled) const {
    std::vector<std::optional<std::size_t>> paired(images_.size());
    for (const std::size_t mask : masks) {
      std::string_view stem = stem_of(all_, mask);
      while (!by_stem_.contains(stem) &&
             base_name(stem).find_first_of("._-") != std::string_view::npos)
        stem = stem.substr(0, stem.find_last_of("._-"));
      const auto image = by_stem_.find(stem);
      if (image == by_stem_.end()) {
        labelled.reject(
            [&] { return all_.path(mask) + ": its image is missing; add that, remove this"; });
      } else if (const auto other = std::exchange(paired[image->second], mask)) {
        refuse_twins(*other, mask, "are masks of the same image");
      }
    }
    return paired;
  }

 private:
  [[noreturn]] void refuse_twins(std::size_t one, std::size_t other, const char* trouble) const {
    throw DataError(fmt::format("{}: {} and {} {}; leave one kind out with a pattern, or move it",
                                all_.name(), quote(all_.relative_name(one)),
                                quote(all_.relative_name(other)), trouble));
  }

  const FileSet& all_;
  std::span<const std::size_t> images_;
  std::map<std::string_view, std::size_t> by_stem_;
};

}  // namespace

bool has_mask_folders(const FoundFiles& found, const Options& options) {
  if (options.masks.empty()) return false;
  const FilesByFolder folders = by_top_folder(found.files);
  return std::ranges::all_of(items_of(options.masks),
                             [&](auto name) { return folders.contains(name); });
}

std::unique_ptr<Format> open_paired_folders(const FoundFiles& found, const OpenContext& context) {
  const FileSet& all = found.files;
  const FilesByFolder folders = by_top_folder(all);
  const std::vector<std::string_view> masks = items_of(context.options.masks);
  const std::span<const std::size_t> images =
      folders.at(choose_image_folder(folders, masks, all.name()));
  SplitFinder splits;
  for (const std::size_t image : images) splits.add(all.relative_name(image));
  if (!splits.found().empty()) {
    throw DataError(fmt::format("{}: it has the splits {}; name one, as in '{}/*/train/**'",
                                all.name(), splits.found(), all.name()));
  }

  LabelledFiles labelled{.format = "files"};
  const Pairer pairer(all, images);
  std::vector<std::vector<std::optional<std::size_t>>> paired;
  for (const std::string_view folder : masks) {
    paired.push_back(pairer.pair(folders.at(folder), labelled));
    std::uint64_t bytes = 0;
    for (const std::size_t mask : folders.at(folder)) bytes += all.extent(mask).size;
    labelled.sidecars.push_back({std::string(folder), bytes * 9 / 8 / folders.at(folder).size()});
  }

  std::vector<std::size_t> files;
  for (std::size_t image = 0; image < images.size(); ++image) {
    const auto lacking =
        std::ranges::find_if(paired, [&](const auto& each) { return !each[image]; });
    if (lacking != paired.end()) {
      labelled.reject([&] {
        return fmt::format("{}: it has no mask in {}; add one, remove this",
                           all.path(images[image]), quote(masks[lacking - paired.begin()]));
      });
      continue;
    }
    for (std::size_t part = 0; part <= paired.size(); ++part) {
      files.push_back(part == 0 ? images[image] : paired[part - 1][image].value_or(0));
      labelled.entries.push_back({image, part});
    }
  }
  if (files.empty()) throw DataError(labelled.findings.first_skipped);

  std::vector<bool> is_read(all.size());
  for (const std::size_t file : files) is_read[file] = true;
  LeftOut left_out(all);
  for (std::size_t file = 0; file < all.size(); ++file) {
    if (!is_read[file]) left_out.add_known(file);
  }
  left_out.report(context.notes);
  labelled.identity = {context.options.masks,
                       fmt::format("{} {}", all.size(), checksum(labelled.findings.first_skipped))};
  return make_file_format(all.select(files), std::move(labelled));
}

}  // namespace forebay
