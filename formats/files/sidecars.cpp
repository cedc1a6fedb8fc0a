#include "formats/files/sidecars.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "formats/fields/image_header.hpp"
#include "formats/fields/names.hpp"

namespace forebay {
namespace {

// A file may be the sidecar of a file whose kind comes earlier in this list.
enum class FileKind { photograph, png, mask, other, text };

FileKind kind_by_name(std::string_view name) {
  if (!is_named_like_image(name))
    return is_named_like_text(name) ? FileKind::text : FileKind::other;
  if (is_named_like_mask(base_name(name))) return FileKind::mask;
  return extension_of(name) == "png" ? FileKind::png : FileKind::photograph;
}

// "1_mask.png" describes "1.jpg"; but "mask_1.png" is a sample of its own, even beside "mask.png".
bool describes(std::string_view name, FileKind kind, std::string_view sample) {
  if (kind != FileKind::mask) return kind_by_name(sample) < kind;
  return is_named_like_mask(name.substr(without_extension(sample).size()));
}

// Each sample's file, by its path without the extension.
using Stems = std::unordered_map<std::string_view, std::size_t>;

// The sample whose stem is the longest start of `name` that ends before one of `marks`.
std::optional<std::size_t> owner_of(std::string_view name, const char* marks, const Stems& stems) {
  const std::size_t base = name.size() - base_name(name).size();
  for (std::size_t end = 0;
       (end = name.find_last_of(marks)) != std::string_view::npos && end > base;) {
    name = name.substr(0, end);
    if (const auto found = stems.find(name); found != stems.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

Sidecars::Sidecars(const FileSet& files, std::span<const std::size_t> candidates) {
  std::map<FileKind, std::vector<std::size_t>> by_kind;
  for (const std::size_t file : candidates)
    by_kind[kind_by_name(files.relative_name(file))].push_back(file);
  // Most large sets hold only images, and need no table of stems.
  if (by_kind.size() == 1 && !by_kind.contains(FileKind::mask) &&
      !by_kind.contains(FileKind::other))
    return;

  is_sidecar_.resize(files.size());
  Stems stems;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (const auto& [kind, files_of_kind] : by_kind) {
    for (const std::size_t file : files_of_kind) {
      const std::string_view name = files.relative_name(file);
      const std::optional<std::size_t> owner =
          kind < FileKind::mask ? std::nullopt
                                : owner_of(name, kind == FileKind::mask ? "._-" : ".", stems);
      if (owner && describes(name, kind, files.relative_name(*owner))) {
        attach(files, file, *owner);
      } else if (kind != FileKind::text) {
        const auto [twin, is_new] = stems.try_emplace(without_extension(name), file);
        if (!is_new) pairs.emplace_back(twin->second, file);
      }
    }
  }
  // Scraped sets have a "1.jpg" and a "1.png" here and there, which are two samples.
  if (2 * pairs.size() <= stems.size()) return;
  if (!is_png_of_one_channel(files.read(pairs.front().second, 0, kPageBytes))) {
    same_stem_pair_ = pairs.front();
    return;
  }
  for (const auto& [sample, mask] : pairs) attach(files, mask, sample);
}

std::span<const Sidecars::Sidecar> Sidecars::of(std::size_t sample) const {
  const auto found = by_sample_.find(sample);
  return found == by_sample_.end() ? std::span<const Sidecar>() : found->second;
}

void Sidecars::attach(const FileSet& files, std::size_t file, std::size_t sample) {
  const std::size_t stem = without_extension(files.relative_name(sample)).size();
  by_sample_[sample].push_back({file, lower_case(files.relative_name(file).substr(stem + 1))});
  is_sidecar_[file] = true;
}

}  // namespace forebay
