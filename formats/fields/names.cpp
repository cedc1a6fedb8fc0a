#include "formats/fields/names.hpp"

#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"

namespace forebay {

std::string_view folder_of(std::string_view path) {
  return path.substr(0, left_after(path.size() - base_name(path).size(), 1));
}

std::string_view base_name(std::string_view path) {
  // Several times as quick as rfind(), and a listing has millions of names.
  const void* const slash = path.empty() ? nullptr : ::memrchr(path.data(), '/', path.size());
  return slash == nullptr ? path : path.substr(static_cast<const char*>(slash) + 1 - path.data());
}

std::string_view without_extension(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? path.substr(0, dot) : path;
}

std::string extension_of(std::string_view path) {
  return lower_case(path.substr(std::min(without_extension(path).size() + 1, path.size())));
}

std::string_view without_compression(std::string_view path) {
  return is_one_of(extension_of(path), {"gz", "zst", "zstd", "xz"}) ? without_extension(path)
                                                                    : path;
}

std::vector<std::string_view> letter_runs(std::string_view name) {
  const auto is_small = [&](std::size_t at) { return name[at] >= 'a' && name[at] <= 'z'; };
  const auto is_capital = [&](std::size_t at) { return name[at] >= 'A' && name[at] <= 'Z'; };
  std::vector<std::string_view> runs;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t start = at;
    while (at < name.size() && is_capital(at)) ++at;
    if (at > start + 1 && at < name.size() && is_small(at)) --at;  // "KDD", of "KDDTest".
    while (at < name.size() && is_small(at)) ++at;
    at == start ? void(++at) : runs.push_back(name.substr(start, at - start));
  }
  return runs;
}

bool is_named_like_image(std::string_view file) {
  return is_one_of(extension_of(file), {"jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff",
                                        "webp", "gif", "jfif", "avif"});
}

bool is_named_like_text(std::string_view file) {
  return is_one_of(extension_of(file),
                   {"txt", "json", "jsonl", "xml", "csv", "tsv", "yaml", "yml", "md", "cls",
                    "caption", "tags", "lab", "label", "srt", "vtt", "xmp"});
}

bool is_named_like_document(std::string_view file) {
  return is_one_of(extension_of(file),
                   {"json", "yaml", "yml", "toml", "xml", "md", "pdf", "html", "log", "py", "sh",
                    "ipynb", "pbtxt", "prototxt", "binaryproto"});
}

bool is_named_like_archive(std::string_view file) {
  return is_one_of(extension_of(without_compression(file)),
                   {"tar", "tgz", "rec", "tfrecord", "tfrecords"});
}

bool is_named_like_table(std::string_view file) {
  return is_one_of(extension_of(without_compression(file)),
                   {"parquet", "arrow", "feather", "jsonl", "ndjson", "mds"});
}

bool is_bookkeeping(std::string_view file) {
  const std::string base = lower_case(base_name(file));
  if (is_one_of(base, {"thumbs.db", "desktop.ini"}) || file.starts_with("__MACOSX/")) return true;
  const std::string_view stem = std::string_view(base).substr(0, base.find('.'));
  return (stem == base || is_named_like_text(base)) &&
         is_one_of(stem, {"readme", "license", "licence", "classes", "labels", "metadata",
                          "annotations", "manifest", "dataset", "dataset_info", "index", "stats"});
}

bool is_named_like_mask(std::string_view name) {
  return std::ranges::any_of(letter_runs(name), [](std::string_view word) {
    return is_one_of(lower_case(word),
                     {"mask", "masks", "seg", "segmentation", "segmentations", "gt", "label",
                      "labels", "annotation", "annotations", "trimap", "trimaps", "depth"});
  });
}

bool is_folder_of_images(std::string_view name) {
  return is_one_of(lower_case(name), {"images", "image", "imgs", "img", "jpegimages", "photos"});
}

bool is_image_field(std::string_view field) {
  const std::string file = '.' + lower_case(field);
  return (is_named_like_image(file) || is_one_of(extension_of(file), {"image", "images", "img"}) ||
          file == ".image/encoded") &&
         !is_named_like_mask(field);
}

}  // namespace forebay
