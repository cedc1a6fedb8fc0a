// Which files of a tree are samples, sidecars and classes. The parts are the dataset's name, the
// files' names with one a line, and any file of classes.

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

// It stays within the folder, and is short enough for any file system.
bool is_plain_path(std::string_view path) {
  return !path.empty() && path.size() < 100 && !path.starts_with('/') && !path.ends_with('/') &&
         std::ranges::none_of(
             std::array<std::string_view, 4>{"..", "//", {"\0", 1}, "./"},
             [&](auto part) { return path.find(part) != std::string_view::npos; }) &&
         !path.ends_with('.');
}

std::vector<Parts> folder_seeds() {
  const std::string splits = "train/a/1.jpg\ntrain/b/1.jpg\nval/b/1.png\nval/README";
  return {
      {reading(kBalanced), "val", splits},
      {reading(), "{train,val}", splits,
       "\xEF\xBB\xBF"
       "b\r\n\"a\"\r\n"},
      {reading(kSkip, "fields=name,cls"), "", "1.jpg\n1.cls\n1_mask.png\n2.jpg\n2.cls\n3.cls"},
      {reading(0, "ignore=txt"), "", "0/1.jpg\n0/1.txt\n0/2.jpg\n0/2.txt\n0/3.jpg\n0_stats.json"},
      {reading(0, "masks=masks"), "", "images/1.jpg\nmasks/1_mask.png"},
      {reading(kDeflate, "format=csv"), "",
       "0.csv\n1.csv\n2.csv\n3.csv\n4.csv\n5.csv\n6.csv\n7.csv"},
      {reading(0, "label=cls"), "", "1.jpg\n1.cls\n", "-1\n1\n"}};
}

void run_folders(const Parts& parts) {
  Files files;
  const std::string names = part(parts, 2);
  for (std::string_view rest = names; !rest.empty() && files.size() < 32;) {
    const std::string name(take_until(rest, '\n'));
    const auto clashes = [&](const auto& file) {
      return name.starts_with(file.first + '/') || file.first.starts_with(name + '/');
    };
    if (is_plain_path(name) && !name.starts_with(kClassesFile) &&
        std::ranges::none_of(files, clashes))
      files[name] = name.ends_with(".cls") ? "1" : name;
  }
  if (parts.size() > 3) files[kClassesFile] = parts[3];
  read_dataset(parts, files, is_plain_path(part(parts, 1)) ? parts[1] : "");
}

}  // namespace

const Target kFolders{"folders", folder_seeds, run_folders};

}  // namespace forebay::fuzz
