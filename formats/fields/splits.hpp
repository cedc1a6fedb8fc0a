#pragma once

#include <map>
#include <string>
#include <string_view>

// Training, validation and test data, as their names tell them apart.
namespace forebay {

enum class Split { unnamed, training, validation, test };

inline bool is_held_out(Split split) { return split > Split::training; }

// The split that one word names, such as "val" or "Testing".
Split split_of_word(std::string_view word);
// The word of one part of a path that names its split; empty if none does, or if several differ.
std::string_view split_word_in(std::string_view part);
// The split that the last such part of a path names, as in "val2017/a.jpg" or "x_test.npy".
Split split_of(std::string_view path);

// Finds two paths of different splits, such as "train/a.jpg" and "val/b.jpg". A class may be named
// "bullet train" or "test tube", so the paths must otherwise agree up to that part, ignoring
// digits.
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
