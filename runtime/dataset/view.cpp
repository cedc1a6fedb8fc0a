#include "runtime/dataset/view.hpp"

#include <fmt/format.h>

#include "base/checksum.hpp"
#include "formats/survey/field_choice.hpp"
#include "runtime/dataset/joined_frames.hpp"

namespace forebay {
namespace {

using Datasets = std::vector<std::unique_ptr<const Dataset>>;

// Hands each record to its own dataset's decoder.
class MemberDecoder final : public Decoder {
 public:
  MemberDecoder(std::vector<const Decoder*> decoders, const JoinedSource& space, bool has_slices)
      : Decoder(decoders[0]->name(), fields_of(decoders)),
        decoders_(std::move(decoders)),
        space_(space),
        has_slices_(has_slices) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const std::size_t member = space_.piece_at(record.offset);
    return decoders_[member]->decode({record.bytes, record.offset - space_.start_of(member)}, out);
  }
  [[nodiscard]] std::span<const Slice> slices() const override {
    return has_slices_ ? decoders_[0]->slices() : std::span<const Slice>();
  }

 private:
  static std::vector<FieldSpec> fields_of(std::span<const Decoder* const> decoders) {
    std::vector<FieldSpec> fields(decoders[0]->fields().begin(), decoders[0]->fields().end());
    for (const Decoder* const decoder : decoders.subspan(1)) {
      for (std::size_t number = 0; number < fields.size(); ++number) {
        FieldSpec& field = fields[number];
        const FieldSpec& other = decoder->fields()[number];
        field.varies |= other.varies || other.bytes_per_record != field.bytes_per_record;
        field.bytes_per_record = std::max(field.bytes_per_record, other.bytes_per_record);
        field.share_of_stored = std::max(field.share_of_stored, other.share_of_stored);
        field.is_text |= other.is_text;
        if (!field.stated) field.stated = other.stated;
      }
    }
    return fields;
  }

  std::vector<const Decoder*> decoders_;
  const JoinedSource& space_;
  bool has_slices_;
};

std::string joint_name(const Datasets& members) {
  std::string name;
  for (const auto& member : members) name += (name.empty() ? "" : " + ") + member->name();
  return name;
}

std::vector<JoinedSource::Piece> sources_of(const Datasets& members) {
  std::vector<JoinedSource::Piece> pieces;
  for (const auto& member : members) pieces.push_back(JoinedFrames::whole(member->source()));
  return pieces;
}

// The fields that every member must have, each on a line.
std::string shared_fields(const Datasets& members, const Options& options) {
  std::vector<std::string_view> names = items_of(options.fields);
  const Dataset& first = *members[0];
  const bool takes_all = names.empty() || members.size() == 1;
  if (takes_all) names.clear();
  for (const FieldSpec& field : first.parser().fields()) {
    const auto has_it = [&](const auto& member) {
      return find_field(member->parser().fields(), field.name).has_value();
    };
    if (takes_all || (field.name == first.survey().label && std::ranges::all_of(members, has_it)))
      names.push_back(field.name);
  }
  if (!find_field(first.parser().fields(), kNameField)) std::erase(names, kNameField);
  return fmt::format("{}\n", fmt::join(names, "\n"));
}

void require_alike(const Dataset& member, const Dataset& first, const std::string& fields,
                   const Options& options) {
  const auto refuse = [&](const std::string& what, std::string_view remedy) {
    throw DataError(fmt::format("{}: it cannot be mixed with {}, as {}; {}", member.name(),
                                first.name(), what, remedy));
  };
  if (member.class_names() != first.class_names())
    refuse("their classes differ", "list the classes of both in `classes`");
  const auto columns_of = [](const Dataset& dataset) {
    return dataset.format().columns_in_fields(dataset.survey().findings.schema);
  };
  if (member.format().has_columns() && first.format().has_columns() &&
      columns_of(member) != columns_of(first))
    refuse("their columns differ, or have other roles or another order",
           "state them in `continuous` and `categorical`");
  for (const FieldSpec& field : member.parser().fields()) {
    if (options.fields.empty() && !find_field(first.parser().fields(), field.name))
      refuse("only it has " + quote(field.name), "name the `fields` that both have");
  }
  for (const std::string_view name : items_of(fields)) {
    const FieldSurvey* const ours = member.survey().field(name);
    const FieldSurvey* const theirs = first.survey().field(name);
    if (ours == nullptr)
      return refuse("it lacks " + quote(name), "name the `fields` that both have");
    if (theirs != nullptr && ours->type != theirs->type && !ours->type.empty() &&
        !theirs->type.empty())
      refuse(fmt::format("its {} is {}, not {}", quote(name), ours->type, theirs->type),
             "store both alike");
  }
}

class View final : public Format {
 public:
  View(Datasets datasets, std::vector<std::vector<IdRun>> runs, const Options& options)
      : Format(datasets[0]->format().files().renamed(joint_name(datasets))),
        space_(files().name(), sources_of(datasets)),
        is_subset_(!options.subset.empty()) {
    const std::string fields = shared_fields(datasets, options);
    std::vector<const Format*> formats;
    std::uint64_t first_public_id = 0;
    for (const auto& dataset : datasets) {
      require_alike(*dataset, *datasets[0], fields, options);
      formats.push_back(&dataset->format());
      Member& member =
          members_.emplace_back(Member{*dataset, std::move(runs[members_.size()]),
                                       select_fields(fields, dataset->parser(), dataset->format()),
                                       dataset->format().raw_decoder()});
      for (const IdRun run : member.runs) {
        public_ids_.push_back(first_public_id + run.first);
        first_ids_.push_back(first_ids_.back() + run.count);
      }
      member_ends_.push_back(first_ids_.back());
      first_public_id += dataset->index().records();
      settings_ = checksum(fmt::format("{} {}", dataset->cache_name().family,
                                       fmt::join(dataset->class_names(), "\n")),
                           settings_);
      version_ = checksum(std::to_string(dataset->key()), version_);
    }
    settings_ = checksum(fields + options.subset, settings_);
    datasets_ = std::move(datasets);
    if (std::ranges::any_of(formats, &Format::frame_decoder))
      frames_.emplace(std::move(formats), space_);
  }

  [[nodiscard]] std::string_view name() const override { return first().name(); }
  [[nodiscard]] std::vector<const FileSet*> file_sets() const override {
    std::vector<const FileSet*> sets;
    sets.reserve(members_.size());
    for (const Member& member : members_) sets.push_back(&member.dataset.format().files());
    return sets;
  }
  [[nodiscard]] const Source& source() const override { return space_; }
  [[nodiscard]] const FrameDecoder* frame_decoder() const override {
    return frames_ ? &*frames_ : nullptr;
  }
  [[nodiscard]] Source::Identity identity() const override {
    return {fmt::format("view {:x}", settings_), std::to_string(version_)};
  }
  [[nodiscard]] Place place_of(std::uint64_t offset) const override {
    const std::size_t member = space_.piece_at(offset);
    return members_[member].dataset.format().place_of(offset - space_.start_of(member));
  }
  [[nodiscard]] bool is_padded() const override {
    return !frames_ && (is_subset_ || any_member(&Format::is_padded));
  }
  [[nodiscard]] std::vector<Part> parts() const override { return {}; }
  [[nodiscard]] bool has_columns() const override { return any_member(&Format::has_columns); }
  [[nodiscard]] bool applies_ignore() const override { return true; }
  [[nodiscard]] bool states_classes() const override { return true; }

  [[nodiscard]] std::span<const std::uint64_t> member_ends() const override { return member_ends_; }
  [[nodiscard]] std::uint64_t public_id(RecordId id) const override {
    const std::size_t run =
        std::ranges::upper_bound(first_ids_, std::uint64_t{id}) - first_ids_.begin() - 1;
    return public_ids_[run] + id - first_ids_[run];
  }

  [[nodiscard]] bool has_names() const override {
    return !any_member(std::not_fn(&Format::has_names));
  }
  [[nodiscard]] std::string name_of(StoredRecord record) const override {
    const std::size_t member = space_.piece_at(record.offset);
    return members_[member].dataset.format().name_of(
        {record.bytes, record.offset - space_.start_of(member)});
  }

  void scan(Scan& scan) const override {
    const std::uint64_t row_bytes = datasets_[0]->index().row_bytes();
    const bool are_rows = row_bytes > 0 && std::ranges::all_of(datasets_, [&](auto& dataset) {
                            return dataset->index().row_bytes() == row_bytes;
                          });
    const bool is_in_order = std::ranges::all_of(
        datasets_, [](auto& dataset) { return dataset->index().is_in_file_order(); });
    Findings& findings = scan.findings();
    for (std::size_t number = 0; number < members_.size(); ++number) {
      const Dataset& dataset = members_[number].dataset;
      const Index& index = dataset.index();
      const auto extent_of = [&](std::uint64_t id) {
        const Extent own = index.extent(RecordId{id});
        return Extent{space_.start_of(number) + own.offset, own.size};
      };
      for (const IdRun run : members_[number].runs) {
        for (std::uint64_t id = run.first, count = 1; id < run.first + run.count; id += count) {
          const Extent record = extent_of(id);
          const std::uint64_t payload_bytes = scale(
              record.size, index.payload_bytes(), std::max<std::uint64_t>(1, index.stored_bytes()));
          if (are_rows) {
            count = index.rows_from(RecordId{id}, run.first + run.count - id);
            scan.append_rows(record, count);
          } else {
            is_in_order ? scan.append(record, payload_bytes)
                        : scan.add(scan.records(), record, payload_bytes);
          }
        }
      }
      index.drop_pages();
      findings.schema += std::to_string(dataset.survey().sample_digest);
      findings.skipped += dataset.survey().findings.skipped;
      if (findings.first_skipped.empty())
        findings.first_skipped = dataset.survey().findings.first_skipped;
    }
    findings.classes = datasets_[0]->class_names();
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    const bool is_parsed = std::ranges::any_of(
        datasets_, [](auto& dataset) { return dataset->parser().name() != "bytes"; });
    return is_parsed ? joined(&Member::parser) : nullptr;
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return joined(&Member::raw);
  }

 private:
  struct Member {
    const Dataset& dataset;
    std::vector<IdRun> runs;
    std::unique_ptr<Decoder> parser;
    std::unique_ptr<Decoder> raw;
  };

  [[nodiscard]] const Format& first() const { return datasets_[0]->format(); }
  template <class Holds>
  [[nodiscard]] bool any_member(Holds holds) const {
    return std::ranges::any_of(datasets_, holds, &Dataset::format);
  }
  [[nodiscard]] std::unique_ptr<Decoder> joined(std::unique_ptr<Decoder> Member::*which) const {
    std::vector<const Decoder*> decoders;
    decoders.reserve(members_.size());
    for (const Member& member : members_) decoders.push_back((member.*which).get());
    return std::make_unique<MemberDecoder>(std::move(decoders), space_, members_.size() == 1);
  }

  Datasets datasets_;
  JoinedSource space_;
  bool is_subset_;
  std::vector<Member> members_;
  std::optional<JoinedFrames> frames_;
  std::vector<std::uint64_t> first_ids_{0};  // By run, and one more.
  std::vector<std::uint64_t> public_ids_;    // Of each run's first record.
  std::vector<std::uint64_t> member_ends_;
  std::uint64_t settings_ = 0;
  std::uint64_t version_ = 0;
};

}  // namespace

std::unique_ptr<Format> make_view(Datasets members, std::vector<std::vector<IdRun>> runs,
                                  const Options& options) {
  return std::make_unique<View>(std::move(members), std::move(runs), options);
}

}  // namespace forebay
