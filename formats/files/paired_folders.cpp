#include "formats/files/paired_folders.hpp"

#include <fmt/format.h>

#include <map>

#include "base/checksum.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "formats/files/labelled_files.hpp"
#include "formats/files/pairing.hpp"
#include "formats/left_out.hpp"

namespace forebay {
namespace {

using FilesByFolder = std::map<std::string_view, std::vector<NamedFile>>;

// What follows `folder` in a path that has it, at any depth.
std::optional<std::string_view> path_within(std::string_view folder, std::string_view path) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  for (; path.find('/') != std::string_view::npos; take_until(path, '/')) {
    if (path.starts_with(folder) && path.substr(folder.size()).starts_with('/'))
      return path.substr(folder.size() + 1);
  }
  return std::nullopt;
}

// The masks by the folders that `masks` names, and other images by their top folders.
FilesByFolder by_folder(const FileSet& files, std::span<const std::string_view> masks) {
  FilesByFolder folders;
  for (std::size_t file = 0; file < files.size(); ++file) {
    std::string_view name = files.relative_name(file);
    const bool is_image = is_named_like_image(name) && !folder_of(name).empty();
    if (!is_image && extension_of(name) != "npy") continue;
    const auto folder =
        std::ranges::find_if(masks, [&](auto each) { return path_within(each, name).has_value(); });
    if (folder != masks.end()) {
      folders[*folder].push_back(
          {file, without_extension(path_within(*folder, name).value_or(""))});
    } else if (is_image) {
      const std::string_view top = take_until(name, '/');
      folders[top].push_back({file, without_extension(name)});
    }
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

void refuse_splits(const FileSet& all, std::span<const NamedFile> images) {
  SplitFinder splits;
  for (const NamedFile& image : images) {
    splits.add(all.relative_name(image.file));
    if (splits.found().empty()) continue;
    throw DataError(fmt::format("{}: it has the splits {}; name one, as in '{}/*/{}/**'",
                                all.name(), splits.found(), all.name(),
                                image.stem.substr(0, image.stem.find('/'))));
  }
}

}  // namespace

bool has_mask_folders(const FoundFiles& found, const Options& options) {
  if (options.masks.empty()) return false;
  const std::vector<std::string_view> masks = items_of(options.masks);
  const FilesByFolder folders = by_folder(found.files, masks);
  return std::ranges::all_of(masks, [&](auto name) { return folders.contains(name); });
}

std::unique_ptr<Format> open_paired_folders(const FoundFiles& found, const OpenContext& context) {
  const FileSet& all = found.files;
  const std::vector<std::string_view> masks = items_of(context.options.masks);
  const FilesByFolder folders = by_folder(all, masks);
  const std::vector<NamedFile>& images =
      folders.at(choose_image_folder(folders, masks, all.name()));
  refuse_splits(all, images);

  LabelledFiles labelled{.format = "files"};
  std::vector<std::vector<std::optional<std::size_t>>> paired;
  for (const std::string_view folder : masks) {
    const std::vector<NamedFile>& own = folders.at(folder);
    Pairing pairing = pair_by_name(all, images, own);
    for (const std::size_t orphan : pairing.orphans)
      labelled.reject(
          [&] { return all.path(orphan) + ": its image is missing; add it, or remove this mask"; });
    paired.push_back(std::move(pairing.masks));
    std::uint64_t bytes = 0;
    for (const NamedFile& mask : own) bytes += all.extent(mask.file).size;
    labelled.sidecars.push_back({std::string(folder), bytes * 9 / 8 / own.size()});
  }

  std::vector<std::size_t> files;
  for (std::size_t image = 0; image < images.size(); ++image) {
    const auto lacking =
        std::ranges::find_if(paired, [&](const auto& each) { return !each[image]; });
    if (lacking != paired.end()) {
      labelled.reject([&] {
        return fmt::format("{}: it has no mask in {}; add one, or remove this image",
                           all.path(images[image].file), quote(masks[lacking - paired.begin()]));
      });
      continue;
    }
    for (std::size_t part = 0; part <= paired.size(); ++part) {
      files.push_back(part == 0 ? images[image].file : paired[part - 1][image].value_or(0));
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
