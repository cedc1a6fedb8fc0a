#include "formats/tar/sample_layout.hpp"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "base/options/table.hpp"
#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"

namespace forebay::tar {
namespace {

enum LayoutTag : protozero::pbf_tag_type { kFields = 1, kAnyImage, kClassDepth, kClass };

// With this many folders, they are not taken as classes.
constexpr std::size_t kMostFolders = std::size_t{1} << 20U;
constexpr std::size_t kDeepestClass = 4096;

// "12.jpg", of a file named "cat.12.jpg".
bool has_part_of_a_name(std::string_view field) {
  return without_extension(field) != field &&
         without_extension(field).find_first_of("0123456789") != std::string_view::npos;
}

}  // namespace

SampleLayout::SampleLayout(std::string_view stored) try : schema("") {
  protozero::pbf_reader message = wire::read(stored);
  constexpr auto kText = protozero::pbf_wire_type::length_delimited;
  schema = Schema(wire::text(wire::expect(message, kFields, kText)));
  any_image = schema.find(wire::text(wire::expect(message, kAnyImage, kText)));
  class_depth = wire::expect(message, kClassDepth).get_uint64();
  wire::require(class_depth <= kDeepestClass);
  while (message.next(kClass)) classes.emplace_back(wire::text(message));
} catch (const protozero::exception&) {
  throw MalformedIndex();
}

void SampleLayoutBuilder::add(std::string_view key, std::span<const Part> parts) {
  std::size_t images = 0;
  for (const Part& part : parts) {
    if (fields() == Schema::kMostFields && has_part_of_a_name(part.field) &&
        !builder_.fields().contains(part.field))
      throw too_many_dots();
    builder_[part.field].count(part.size_bytes);
    if (part.is_integer) ++integers_[part.field];
    images += is_image_field(part.field) ? 1 : 0;
  }
  members_ += parts.size();
  has_pairs_of_images_ |= images > 1;
  has_images_with_more_ |= images > 0 && parts.size() > 1;
  if (folders_.size() == kMostFolders) return;
  folders_.add(folder_of(key));
  if (images > 0) folders_of_images_.add(folder_of(key));
}

void SampleLayoutBuilder::transfer(Archive& archive) {
  archive(builder_.fields(), integers_, members_, has_pairs_of_images_, has_images_with_more_,
          folders_of_images_, folders_, shards_);
}

bool SampleLayoutBuilder::absorb(const SampleLayoutBuilder& next) {
  if (fields_with(next) >= Schema::kMostFields || next.folders_.size() >= kMostFolders)
    return false;
  for (const auto& [name, field] : next.builder_.fields()) builder_.fields()[name].add(field);
  for (const auto& [name, count] : next.integers_) integers_[name] += count;
  members_ += next.members_;
  has_pairs_of_images_ |= next.has_pairs_of_images_;
  has_images_with_more_ |= next.has_images_with_more_;
  shards_ += next.shards_;
  for (const std::string& folder : next.folders_.folders()) {
    if (folders_.size() == kMostFolders) break;
    folders_.add(folder);
    if (next.folders_of_images_.folders().contains(folder)) folders_of_images_.add(folder);
  }
  return true;
}

BadRecord SampleLayoutBuilder::too_many_dots() {
  return {fmt::format("it takes the dataset past the limit of {} fields, which are named by all "
                      "that follows the first dot of a member's name",
                      Schema::kMostFields),
          "if each file is a sample, unpack them and read the folder"};
}

std::string SampleLayoutBuilder::finish(Scan& scan, const std::string& dataset,
                                        std::span<const std::string> stated_classes) {
  settle_integers(scan.options());
  std::string any_image;
  std::optional<std::size_t> depth;
  if (!reads_as_version_1(scan.options())) {
    any_image = merge_images(scan.findings());
    // Stating the format asks for WebDataset's grouping.
    if (scan.options().format.empty()) check_grouping(scan, dataset);
    depth = find_class_depth(scan, dataset, stated_classes);
  }
  std::string stored;
  protozero::pbf_writer message(stored);
  message.add_string(kFields, builder_.serialize(scan));
  message.add_string(kAnyImage, any_image.empty() ? "/" : any_image);  // No field has a slash.
  message.add_uint64(kClassDepth, depth.value_or(0));
  for (const std::string& name : scan.findings().classes) message.add_string(kClass, name);
  return stored;
}

// A field that is mostly integers becomes int64, and its other values are bad records. In version
// 1, one other value made the field text.
void SampleLayoutBuilder::settle_integers(const Options& options) {
  const std::vector<std::string_view> ignored = items_of(options.ignore);
  for (auto& [name, field] : builder_.fields()) {
    const std::uint64_t integers = integers_[name];
    const bool needs_all = reads_as_version_1(options) || std::ranges::count(ignored, name) > 0;
    if ((needs_all ? 1 : 2) * integers >= field.values)
      field = {ElementType::int64, 0, field.values, 8 * field.values, 8};
  }
}

// If each sample has a .jpg or else a .png, those are one field. Returns its name.
std::string SampleLayoutBuilder::merge_images(Findings& findings) {
  Schema::Builder::Fields& fields = builder_.fields();
  std::vector<std::string> names;
  for (const auto& [name, field] : fields) {
    if (is_image_field(name)) names.push_back(name);
  }
  if (has_pairs_of_images_ || names.size() < 2) return "";
  Schema::Builder::Field all;
  for (const std::string& name : names) all.add(fields.extract(name).mapped());
  // The commonest extension could differ between splits, so it does not name the field.
  std::ranges::transform(names, names.begin(),
                         [](const auto& name) { return extension_of('.' + name); });
  std::string name = std::ranges::count(names, "jpg") > 0 ? "jpg" : std::ranges::min(names);
  fields[name] = all;
  findings.remarks.push_back(fmt::format(
      "the images differ in their extensions, and are all in the field {}", quote(name)));
  return name;
}

void SampleLayoutBuilder::check_grouping(Scan& scan, const std::string& dataset) {
  constexpr std::string_view kOrElse = "or set `format` to tar to group them as WebDataset does";
  const std::uint64_t samples = scan.records();
  std::vector<std::string> named;
  bool are_rare = false;
  for (const auto& [name, field] : builder_.fields()) {
    if (!has_part_of_a_name(name)) continue;
    named.push_back(name);
    are_rare |= 2 * field.values < samples;
  }
  if (named.size() > 1 && (are_rare || named.size() > samples)) {
    scan.findings().doubts.push_back(
        fmt::format("{}: a sample's name ends at its first dot, so {} members make {} samples, "
                    "with fields such "
                    "as {}; if each file is a sample, unpack them and read the folder, {}",
                    dataset, members_, samples, quote(named.front()), kOrElse));
  } else if (members_ < samples * 5 / 4 &&
             std::ranges::count_if(builder_.fields(), [&](const auto& field) {
               return 4 * field.second.values >= samples;
             }) > 1) {
    scan.findings().doubts.push_back(fmt::format(
        "{}: most samples have only one of the fields, as members are grouped only with their "
        "neighbours; if they belong together, pack them with `tar --sort=name`, {}",
        dataset, kOrElse));
  }
}

std::optional<std::size_t> SampleLayoutBuilder::find_class_depth(
    Scan& scan, const std::string& dataset, std::span<const std::string> stated_classes) {
  Findings& findings = scan.findings();
  const bool has_images = folders_of_images_.size() > 0;
  const ClassPaths& paths = has_images ? folders_of_images_ : folders_;
  std::vector<FieldSpec> fields;
  for (const auto& [name, field] : builder_.fields()) fields.push_back({name});
  if (usual_label(fields, scan.options()) || scan.options().label == "none" ||
      folders_.size() == kMostFolders)
    return std::nullopt;

  std::optional<std::size_t> depth = paths.depth_of(stated_classes);
  if (!depth) {
    depth = paths.first_fork();
    if (!depth) return std::nullopt;
    const std::vector<std::string> names = paths.names_at(*depth);
    // WebDataset's keys have folders too, as where each shard has one of its own.
    const bool are_shards =
        names.size() == shards_ && std::ranges::any_of(names, [](auto& name) {
          return name.size() > 1 && name.find_first_of("0123456789") != std::string::npos;
        });
    if (stated_classes.empty() && (!has_images || has_images_with_more_ || are_shards)) {
      findings.remarks.push_back(
          fmt::format("the samples have no label; if their folders, such as {}, are classes, list "
                      "those in `classes`",
                      quote(names.front())));
      return std::nullopt;
    }
    paths.check_classes(*depth, dataset, "pack each folder apart, set `label` to none", findings);
  }
  if (*depth > kDeepestClass) return std::nullopt;
  findings.classes = paths.names_at(*depth);
  return depth;
}

}  // namespace forebay::tar
