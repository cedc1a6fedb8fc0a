#include "formats/tar/writer.hpp"

#include <fmt/format.h>

#include <numeric>

#include "formats/fields/image_header.hpp"
#include "formats/fields/names.hpp"
#include "formats/tar/members.hpp"
#include "io/local/pending_file.hpp"

namespace forebay::tar {
namespace {

void append_member(const std::string& name, std::string_view front, Bytes rest, std::string& out) {
  constexpr std::size_t kLongestNameBytes = 100;
  constexpr std::size_t kChecksumAt = 148;
  if (name.size() > kLongestNameBytes)
    throw BadRecord(fmt::format("the name {} is too long for a tar", quote(name)),
                    "leave that field out of `fields`");
  std::string header = name;
  header.resize(kLongestNameBytes);
  // The mode, owner, group, size, time, checksum and type.
  header += fmt::format("0000644{0}0000000{0}0000000{0}{1:011o}{0}00000000000{0}        0", '\0',
                        front.size() + rest.size());
  header.resize(257);
  header += fmt::format("ustar{}00", '\0');
  header.resize(kBlockBytes);
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  header.replace(
      kChecksumAt, 7,
      fmt::format("{:06o}{}", std::accumulate(header.begin(), header.end(), 0U, add), '\0'));
  out.append(header).append(front).append(as_text(rest));
  out.resize(round_up(out.size(), kBlockBytes));
}

std::string npy_header_of(const DecodedField& field) {
  const ElementTraits& traits = traits_of(field.type);
  std::string text =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{})}}", traits.kind,
                  traits.size_bytes, fmt::join(field.shape, ", "), field.shape.empty() ? "" : ",");
  text.resize(round_up(text.size() + 11, 64) - 11, ' ');
  const std::size_t length = text.size() + 1;
  return fmt::format("\x93NUMPY\1{}{}{}{}\n", '\0', static_cast<char>(length & 0xFFU),
                     static_cast<char>(length >> 8U), text);
}

// WebDataset's readers decode a member by its last extension.
std::string with_extension(std::string_view field, std::string_view extension) {
  std::string name = lower_case(field);
  std::ranges::replace(name, '/', '_');
  return extension_of('.' + name) == extension ? name : fmt::format("{}.{}", name, extension);
}

// What a field is written as: `front`, and then `rest`.
struct Member {
  std::string name;
  std::string front{};
  Bytes rest{};
};

Member member_of(const DecodedField& field, bool is_label, bool is_text, bool is_array) {
  const bool is_whole =
      field.shape.empty() &&
      std::string_view("iub").find(traits_of(field.type).kind) != std::string_view::npos;
  if (const auto whole = is_whole ? load_whole(field.type, field.bytes.data()) : std::nullopt)
    return {is_label ? "cls" : with_extension(field.name, "id"), std::to_string(*whole)};
  if (field.type != ElementType::uint8 || field.shape.size() != 1 || is_array)
    return {with_extension(field.name, "npy"), npy_header_of(field), field.bytes};
  const std::string_view head = as_text(field.bytes);
  const char* const kind = is_text                   ? "txt"
                           : !looks_like_image(head) ? "bin"
                           : is_webp(head)           ? "webp"
                           : head[1] == 'P'          ? "png"
                                                     : "jpg";
  return {with_extension(field.name, kind), "", field.bytes};
}

Encoder make_sample_encoder(const ConvertInput& input) {
  return [label = input.survey.label, are_texts = input.are_texts,
          holds_arrays = input.format.name() == "npy", keeps_names = input.format.name() == "tar"](
             std::span<const DecodedField> fields, std::uint64_t id, std::string& out) {
    for (std::size_t number = 0; number < fields.size(); ++number) {
      const DecodedField& field = fields[number];
      if (field.bytes.empty() && (field.shape.empty() || keeps_names)) continue;
      const Member member = member_of(field, field.name == label, are_texts[number], holds_arrays);
      // The label of a class folder was no member, so it has no name to keep.
      const bool is_renamed = !keeps_names || (field.name == "label" && member.name == "cls");
      append_member(fmt::format("{:09}.{}", id, is_renamed ? member.name : field.name),
                    member.front, member.rest, out);
    }
  };
}

class TarOutput final : public DatasetWriter {
 public:
  explicit TarOutput(const std::filesystem::path& output) : path_(output), file_(output) {}

  void add(Bytes members) override { file_.append(members); }
  void finish(bool may_replace) override {
    file_.append(std::vector<std::byte>(2 * kBlockBytes));
    file_.sync();
    file_.publish(path_, may_replace);
  }
  [[nodiscard]] std::vector<std::filesystem::path> paths() const override { return {path_}; }

 private:
  std::filesystem::path path_;
  PendingFile file_;
};

}  // namespace
}  // namespace forebay::tar

namespace forebay {

const OutputFormat kTarOutput{
    "tar",
    [](const std::filesystem::path& output) -> std::unique_ptr<DatasetWriter> {
      return std::make_unique<tar::TarOutput>(output);
    },
    tar::make_sample_encoder};

}  // namespace forebay
