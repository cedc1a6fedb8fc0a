#include "formats/files/samples.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "base/options/table.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "formats/left_out.hpp"

namespace forebay {
namespace {

bool is_in_a_folder(std::string_view name) { return !folder_of(name).empty(); }

class SampleChooser {
 public:
  SampleChooser(const FoundFiles& found, const OpenContext& context)
      : found_(found), all_(found.files), options_(context.options), left_out_(all_) {
    samples_.files.resize(all_.size());
    std::iota(samples_.files.begin(), samples_.files.end(), 0);
  }

  FileSamples choose(Notes& notes) {
    const bool is_version_1 = reads_as_version_1(options_);
    if (!is_version_1) {
      samples_.sidecars = Sidecars(all_, samples_.files);
      std::erase_if(samples_.files, [&](std::size_t file) { return samples_.sidecars.has(file); });
      check_same_stems(notes);
    }
    // Braces may name any file.
    if (found_.kind != FoundFiles::Kind::names) {
      leave_out_unless_all([&](std::string_view name) {
        return is_bookkeeping(name) && !(is_version_1 && is_named_like_text(name));
      });
    }
    take_orphans();
    if (!is_version_1) require_one_level();
    keep_if_most(is_in_a_folder);
    keep_if_most(is_named_like_image);
    if (!is_version_1)
      keep_if_most([](std::string_view name) { return !is_named_like_text(name); });
    require_one_split();
    left_out_.report(notes);
    return std::move(samples_);
  }

 private:
  template <class Holds>
  [[nodiscard]] std::size_t count(Holds holds) const {
    return std::ranges::count_if(samples_.files,
                                 [&](std::size_t file) { return holds(all_.relative_name(file)); });
  }

  template <class Holds>
  void leave_out_unless_all(Holds holds) {
    if (count(holds) == samples_.files.size()) return;
    std::erase_if(samples_.files, [&](std::size_t file) {
      if (!holds(all_.relative_name(file))) return false;
      left_out_.add(file);
      return true;
    });
  }

  template <class Holds>
  void keep_if_most(Holds holds) {
    if (2 * count(holds) >= samples_.files.size()) leave_out_unless_all(std::not_fn(holds));
  }

  void check_same_stems(Notes& notes) const {
    const auto& pair = samples_.sidecars.same_stem_pair();
    if (!pair || found_.has_braces) return;
    const std::string_view second = all_.relative_name(pair->second);
    const std::string cause =
        fmt::format("{}: its files come in pairs, such as {} and {}", all_.name(),
                    quote(all_.relative_name(pair->first)), quote(second));
    // torchvision's ImageFolder also reads both as samples.
    if (is_named_like_image(second))
      return notes.warn(cause +
                        ", and each is a sample; name one kind with a pattern, as in '**/*.jpg'");
    refuse_to_guess(
        options_,
        cause + "; name the samples with a pattern, as in '**/*.wav', or both kinds with braces");
  }

  // A "5.txt" without a "5.jpg", where most samples have a .txt.
  void take_orphans() {
    std::map<std::string, std::size_t> extensions;
    std::set<std::string> own;
    std::set<std::string_view> folders;
    std::size_t described = 0;
    for (const std::size_t file : samples_.files) {
      const std::span<const Sidecars::Sidecar> sidecars = samples_.sidecars.of(file);
      if (sidecars.empty()) continue;
      ++described;
      folders.insert(folder_of(all_.relative_name(file)));
      own.insert(extension_of(all_.relative_name(file)));
      for (const auto& sidecar : sidecars)
        ++extensions[extension_of(all_.relative_name(sidecar.file))];
    }
    if (described == 0 || 2 * described < count(std::not_fn(is_named_like_text))) return;
    std::erase_if(samples_.files, [&](std::size_t file) {
      const std::string_view name = all_.relative_name(file);
      const std::string extension = extension_of(name);
      // Not "train.txt", which lists the images.
      const bool is_orphan = 2 * extensions[extension] > described && !own.contains(extension) &&
                             folders.contains(folder_of(name)) &&
                             split_of_word(without_extension(base_name(name))) == Split::unnamed;
      if (is_orphan) samples_.orphans.push_back(file);
      return is_orphan;
    });
  }

  // Refuses images that lie beside a folder of as many thumbnails or masks.
  void require_one_level() const {
    const std::size_t images = count(is_named_like_image);
    const auto is_nested_image = [](auto name) {
      return is_named_like_image(name) && is_in_a_folder(name);
    };
    const std::size_t nested = count(is_nested_image);
    if (std::min(nested, images - nested) <= std::max<std::size_t>(1, images / 8) ||
        found_.has_braces)
      return;
    refuse_to_guess(
        options_,
        fmt::format("{}: {} images lie in it, and {} in its folders; name either kind with a "
                    "pattern, as in '*.jpg' or '*/*.jpg', or both with '{{*,*/*}}.jpg'",
                    all_.name(), images - nested, nested));
  }

  void require_one_split() const {
    if (found_.has_braces) return;
    SplitFinder splits;
    for (const std::size_t file : samples_.files) splits.add(all_.relative_name(file));
    if (!splits.found().empty()) refuse_mixed_splits(all_.name(), splits.found(), options_);
  }

  const FoundFiles& found_;
  const FileSet& all_;
  const Options& options_;
  FileSamples samples_;
  LeftOut left_out_;
};

}  // namespace

FileSamples choose_samples(const FoundFiles& found, const OpenContext& context) {
  return SampleChooser(found, context).choose(context.notes);
}

}  // namespace forebay
