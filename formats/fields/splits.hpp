#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Training, validation and test data, as their names tell them apart.
namespace forebay {

enum class Split { unnamed, training, validation, test };

inline bool is_held_out(Split split) { return split > Split::training; }

// Of one word: "val", "Testing".
Split split_of_word(std::string_view word);
// The word of one part of a path that names its split; empty if none does, or if several differ.
std::string_view split_word_in(std::string_view part);
// Of a path, by the last of its parts that names one split: "val2017/a.jpg", "x_test.npy".
Split split_of(std::string_view path);

// Finds two paths that differ as splits do, such as "train/a.jpg" and "val/b.jpg". A class may well
// be named "bullet train" or "test tube", so all else must be alike up to there, digits aside.
class SplitFinder {
 public:
  void add(std::string_view path);
  // "'train' and 'val'"; empty if there are none.
  [[nodiscard]] const std::string& found() const { return found_; }

 private:
  std::map<std::string, std::pair<Split, std::string>> seen_;
  std::string found_;
};

}  // namespace forebay
