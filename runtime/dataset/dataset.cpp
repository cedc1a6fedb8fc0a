#include "runtime/dataset/dataset.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "base/options/table.hpp"
#include "forebay/error.hpp"
#include "formats/survey/field_choice.hpp"
#include "formats/survey/field_roles.hpp"
#include "runtime/dataset/class_numbers.hpp"

namespace forebay {

Dataset::Dataset(std::unique_ptr<Format> format, const CacheDirectory* cache,
                 const Options& options, Notes& notes, const Extras& extras)
    : format_(std::move(format)),
      cached_(*format_, cache, options, notes, extras.keeper),
      survey_(cached_.survey()),
      is_raw_(options.raw) {
  survey_.findings.require_no_doubts(options);
  tell_findings(notes);
  numbering_ = number_classes(*format_, survey_, cache, options, notes);
  make_decoders(options);
  leave_out_stranded_masks(options, notes);
  if (extras.lists_classes) open_classes(cache, options, notes);
  if (!cached_.is_new() || !extras.keeper.observer) unlock();
}

void Dataset::tell_findings(Notes& notes) const {
  const Findings& findings = survey_.findings;
  for (const std::string& remark : findings.remarks) notes.note(remark);
  for (const std::string& warning : findings.warnings) notes.warn(warning);
  if (findings.skipped == 0 && !findings.first_skipped.empty()) {
    notes.warn("going on in spite of this: " + findings.first_skipped);
  } else if (findings.skipped > 0) {
    notes.warn(fmt::format("skipping {} bad record{}; the first trouble: {}", findings.skipped,
                           findings.skipped == 1 ? "" : "s", findings.first_skipped));
  }
}

void Dataset::make_decoders(const Options& options) {
  raw_decoder_ = format_->raw_decoder();
  if (survey_.decoder != raw_decoder_->name())
    parser_ = make_parser(*format_, survey_.findings.schema, options);
  // Class folders have their field even if `label` is none.
  const std::string label =
      survey_.findings.classes.empty() || format_->states_classes() ? survey_.label : "label";
  if (const auto field = parser_ ? find_field(parser_->fields(), label) : std::nullopt) {
    parser_ = numbering_.applied_to(std::move(parser_), *field);
    const auto seen = std::ranges::find(survey_.fields, label, &FieldSurvey::name);
    if (numbering_.changes_labels() && seen != survey_.fields.end()) *seen = {label, "int64", {}};
  }
  if (!items_of(options.fields).empty())
    chosen_ = select_fields(options.fields, decoder(), *format_);
}

// A mask that the image options would not move is refused if the user wants it, and else left out.
void Dataset::leave_out_stranded_masks(const Options& options, Notes& notes) {
  if (is_raw_ || reads_as_version_1(options)) return;
  const std::vector<std::string> masks = masks_left_behind(decoder().fields(), survey_, options);
  if (masks.empty()) return;
  const std::string cause =
      fmt::format("{}: the image options move the image, and would leave its mask, {}, behind",
                  name(), quote(masks[0]));
  if (chosen_ || std::ranges::count(masks, survey_.label) > 0) {
    throw OptionError(cause + "; name it in `masks`, or leave it out of `fields`");
  }
  notes.warn(cause + ", so it is left out; name it in `masks`, or name the `fields` that you want");
  std::string kept;
  for (const FieldSpec& field : decoder().fields()) {
    if (std::ranges::count(masks, field.name) == 0) kept += field.name + '\n';
  }
  chosen_ = select_fields(kept, decoder(), *format_);
}

void Dataset::open_classes(const CacheDirectory* cache, const Options& options, Notes& notes) {
  if (survey_.label.empty()) {
    throw OptionError(
        fmt::format("order: {} needs a label, and {} has none; `forebay info` lists its fields, "
                    "and `label` names one",
                    name_of(options.order), name()));
  }
  const std::string numbered =
      numbering_.changes_labels() ? fmt::format("-{:016x}", numbering_.digest()) : "";
  CachedImage& image = classes_image_.emplace(cache, cache_name().stem + numbered + kClassesSuffix,
                                              "list of classes");
  const auto adopt = [&] {
    classes_ = ClassTable::open(image.bytes(), key(), image.page_dropper());
    return classes_ && classes_->last_position() < index().records();
  };
  const IndexDirectory* const shared = cached_.shared();
  const auto make = [&] {
    const LabelScan scan({*format_, index(), parser(), survey_.label, numbering_}, options, notes);
    label_bytes_ = scan.bytes_read();
    image.make(
        scan.image_bytes(), [&] { scan.write(image.bytes(), key(), image.page_dropper()); }, notes);
    if (!adopt()) throw std::logic_error("a new list of classes does not open");
    if (shared != nullptr) shared->store(image.name(), image.bytes());
  };
  const auto adopt_copy = [&](const Mapping& copy) {
    image.make(
        copy.size(), [&] { copy_bytes(copy.bytes(), image.bytes().data()); }, notes);
    return adopt();
  };
  if (!image.load(adopt, notes))
    shared != nullptr ? shared->load_or_make(image.name(), adopt_copy, make, notes) : make();
  if (const std::uint64_t classless = index().records() - classes()->records(); classless > 0)
    notes.warn(fmt::format("{} of the records have no class, and are never drawn", classless));
}

std::uint64_t Dataset::cached_bytes() const {
  return round_up(index().image_bytes()) + (classes_ ? round_up(classes_->image_bytes()) : 0) +
         (source().is_unpacked_copy() ? round_up(source().size()) : 0);
}

std::uint64_t Dataset::fingerprint() const {
  RunningChecksum sum;
  const auto add = [&](const auto& words) { sum.add(std::as_bytes(std::span(words))); };
  add(std::array{survey_.sample_digest, classes_ ? classes_->digest() : 0});
  if (numbering_.changes_labels()) add(std::array{numbering_.digest()});
  std::uint64_t position = 0;
  index().sweep([&](Extent first, std::uint64_t count) {
    const std::uint64_t id = index().id_at(Position{std::exchange(position, position + count)});
    add(std::array{id, first.offset, first.size, count});
  });
  return sum.value();
}

}  // namespace forebay
