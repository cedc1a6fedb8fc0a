#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the name of a file, a folder or a field suggests. Case is ignored.
namespace forebay {

// For "a/b/c.mask.png": "a/b", "c.mask.png", "a/b/c.mask" and "png". The last is in lower case.
std::string_view folder_of(std::string_view path);
std::string_view base_name(std::string_view path);
std::string_view without_extension(std::string_view path);
std::string extension_of(std::string_view path);

// "a.tar" for "a.tar.zst", and for "a.tar".
std::string_view without_compression(std::string_view path);

// The runs of ASCII letters in `name`, split at camel-case boundaries too: "Train" and "Set" for
// "TrainSet_01". The results point into `name`.
std::vector<std::string_view> letter_runs(std::string_view name);

bool is_named_like_image(std::string_view file);
// Captions, annotations and other text.
bool is_named_like_text(std::string_view file);
// Code, settings and reports.
bool is_named_like_document(std::string_view file);
// Tar, RecordIO and TFRecord files, which always hold many records.
bool is_named_like_archive(std::string_view file);
// Parquet, Arrow, JSONL and MDS files.
bool is_named_like_table(std::string_view file);
// Desktop litter such as Thumbs.db, and files about a whole dataset such as a README.
bool is_bookkeeping(std::string_view file);

// Whether the name has a word such as "mask", "seg" or "depth".
bool is_named_like_mask(std::string_view name);
// "images", or the like.
bool is_folder_of_images(std::string_view name);
// A field such as "jpg", "left.png" or "image/encoded", but no mask.
bool is_image_field(std::string_view field);

}  // namespace forebay
