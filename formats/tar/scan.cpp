#include <fmt/core.h>

#include "base/options/table.hpp"
#include "formats/classes/mask_counter.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "formats/format.hpp"
#include "formats/tar/members.hpp"
#include "formats/tar/sample_layout.hpp"

namespace forebay::tar {
namespace {

constexpr std::uint64_t kLongestIntegerBytes = 32;

bool is_all_zeros(Bytes bytes) {
  return as_text(bytes).find_first_not_of('\0') == std::string_view::npos;
}

// A writer adds two blocks of zeros, and fills its last record, of 10 KiB unless it is told
// otherwise.
bool could_be_padding(std::uint64_t zeros, std::uint64_t archive_bytes) {
  const std::uint64_t filling = round_up(left_after(zeros, 2 * kBlockBytes), kBlockBytes);
  if (filling <= 10 * kKiB) return true;
  for (std::uint64_t record = filling; record <= 4 * kMiB; record += kBlockBytes) {
    if (archive_bytes % record == 0) return true;
  }
  return false;
}

// What the archives so far have shown.
struct Tally {
  void leave_out(std::string_view name, std::uint64_t count, bool may_be_sample) {
    if (left_out == 0 || (may_be_sample && !may_have_lost_samples)) left_out_example = name;
    left_out += count;
    may_have_lost_samples |= may_be_sample;
  }

  SampleLayoutBuilder layout;
  SplitFinder splits;
  MaskCounter masks;
  std::uint64_t left_out = 0;
  std::string left_out_example;
  bool may_have_lost_samples = false;
  // Of the samples that followed damage, and were kept since no field seemed to be missing.
  std::uint64_t fewest_suspect_members = UINT64_MAX;
};

// Walks the members of one file, and groups them into samples.
class MemberWalk {
 public:
  MemberWalk(Scan& scan, Tally& tally) : scan_(scan), tally_(tally) {}

  void run(Extent file) {
    archive_start_ = offset_ = file.offset;
    end_ = file.end();
    while (offset_ < end_) {
      const std::uint64_t start = offset_;
      try {
        take_member();
      } catch (const BadRecord& bad) {
        // The bad member may belong to the current sample or to the next.
        scan_.reject(sample_ ? sample_->extent.offset : start, bad.what());
        is_after_damage_ = true;
        sample_.reset();
        member_ = {};
      }
    }
    end_sample();
    tally_.layout.end_shard();
  }

 private:
  struct Sample {
    std::string key;
    Extent extent;
    bool is_suspect;  // It follows damage, so it may lack members.
    std::uint64_t payload_bytes = 0;
    std::string first_member{};
    std::vector<SampleLayoutBuilder::Part> parts{};
    std::optional<BadRecord> trouble{};
  };

  // Always advances, even if it throws.
  void take_member() {
    const std::uint64_t start = offset_;
    do {
      const Bytes block = scan_.reader().peek(offset_, std::min(kBlockBytes, end_ - offset_));
      offset_ += block.size();
      if (is_all_zeros(block) && offset_ == start + block.size()) return pass_zeros(start);
      if (block.size() < kBlockBytes) throw cut_short();
      if (!is_header(block)) {
        find_next_header();
        throw BadRecord("a member's header fails its checksum", "restore the file from a copy");
      }
      data_ = {offset_, member_.take_header(block)};
      offset_ = std::min(end_, offset_ + round_up(data_.size, kBlockBytes));
      if (data_.end() > end_) {
        const auto name = SampleName::of(member_.name());
        if (!member_.is_extension() && sample_ && name && name->key != sample_->key) end_sample();
        throw cut_short();
      }
      if (member_.is_extension()) member_.take_extension(scan_.read_whole(data_));
    } while (member_.is_extension());
    if (member_.is_regular() || member_.is_incomplete()) take_file_member(start);
    if (member_.is_symbolic_link()) leave_out(member_.name());
    // An archive ends with zeros. Without them, it was cut between two members.
    if (offset_ == end_) throw cut_short();
  }

  // Zeros end an archive, and another may follow, as after `cat`. Any other zeros are lost data.
  void pass_zeros(std::uint64_t start) {
    Bytes block;
    while (offset_ < end_ && is_all_zeros(block = scan_.reader().peek(
                                              offset_, std::min(kBlockBytes, end_ - offset_))))
      offset_ += block.size();
    const std::uint64_t zeros = offset_ - start;
    const bool meets_archive = offset_ == end_ || (block.size() == kBlockBytes && is_header(block));
    if (meets_archive && could_be_padding(zeros, offset_ - std::exchange(archive_start_, offset_)))
      return end_sample();
    find_next_header();
    throw BadRecord(
        fmt::format("{} bytes of zeros follow it{}", zeros,
                    meets_archive ? ", more than end an archive" : ", and then no header"),
        "copy the file again");
  }

  static BadRecord cut_short() { return {"the archive is cut short", "copy the file again"}; }

  void find_next_header() {
    while (offset_ + kBlockBytes <= end_ && !is_header(scan_.reader().peek(offset_, kBlockBytes)))
      offset_ += kBlockBytes;
    if (offset_ + kBlockBytes > end_) offset_ = end_;
  }

  void take_file_member(std::uint64_t start) {
    const std::optional<SampleName> name = SampleName::of(member_.name());
    if (!name) return leave_out(member_.name());
    if (!sample_ || sample_->key != name->key) {
      end_sample();
      sample_ = {std::string(name->key), {start, 0}, std::exchange(is_after_damage_, false)};
      sample_->first_member = member_.name();
    }
    sample_->extent.size = data_.end() - sample_->extent.offset;
    sample_->payload_bytes += data_.size;
    if (!scan_.is_within_limit(sample_->extent)) {
      is_after_damage_ = true;
      return sample_.reset();
    }
    try {
      add_part(name->field, *sample_);
    } catch (const BadRecord& bad) {
      sample_->trouble = bad;
    }
  }

  void leave_out(std::string_view name) {
    const bool is_litter = base_name(name).starts_with('.') || name.starts_with("__");
    tally_.leave_out(name, 1, !is_litter && !is_bookkeeping(name));
  }

  void add_part(const std::string& name, Sample& sample) {
    if (member_.is_incomplete()) {
      throw BadRecord(
          fmt::format("its member {} is a hard link or a sparse file", quote(member_.name())),
          "pack it again with `tar --hard-dereference`, and without --sparse");
    }
    if (sample.parts.size() == Schema::kMostFields) throw SampleLayoutBuilder::too_many_dots();
    if (std::ranges::count(sample.parts, name, &SampleLayoutBuilder::Part::field) > 0) {
      throw BadRecord(fmt::format("it has the member {} twice", quote(member_.name())),
                      "give each sample a name of its own");
    }
    const bool is_integer = SampleLayoutBuilder::may_be_integer(name) &&
                            data_.size <= kLongestIntegerBytes &&
                            integer_in<std::int64_t>(trimmed(as_text(scan_.read_whole(data_))));
    sample.parts.push_back({name, data_.size, is_integer});
  }

  void end_sample() {
    if (!sample_) return;
    const Sample sample = std::move(*sample_);
    sample_.reset();
    if (sample.trouble) return scan_.reject(sample.extent.offset, sample.trouble->what());
    if (sample.parts.size() == 1 && is_bookkeeping(sample.first_member) &&
        !reads_as_version_1(scan_.options()))
      return leave_out(sample.first_member);
    if (sample.is_suspect && sample.parts.size() < tally_.layout.fields())
      return scan_.reject(sample.extent.offset, "it lacks members", "restore the file from a copy");
    if (sample.is_suspect)
      tally_.fewest_suspect_members = std::min(tally_.fewest_suspect_members, sample.parts.size());
    try {
      tally_.layout.add(sample.key, sample.parts);
    } catch (const BadRecord& bad) {
      return scan_.reject(sample.extent.offset, bad.what());
    }
    tally_.splits.add(folder_of(sample.key));
    if (sample.parts.size() == 1) tally_.masks.add(sample.first_member);
    scan_.append(sample.extent, sample.payload_bytes);
  }

  Scan& scan_;
  Tally& tally_;
  std::uint64_t archive_start_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
  Member member_;
  Extent data_;  // The member's.
  std::optional<Sample> sample_;
  bool is_after_damage_ = false;
};

class TarScan final : public ShardScan {
 public:
  explicit TarScan(std::span<const std::string> stated_classes) : stated_classes_(stated_classes) {}

  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<TarScan>(stated_classes_);
  }

  // The size of the first member that reaches past the page.
  [[nodiscard]] std::uint64_t skipped_bytes(Bytes head) const override try {
    std::uint64_t size = 0;
    for (std::uint64_t at = 0; at + kBlockBytes <= head.size();
         at += kBlockBytes + round_up(size, kBlockBytes))
      size = Member().take_header(head.subspan(at, kBlockBytes));
    return size;
  } catch (const BadRecord&) {
    return 0;
  }

  void take_file(std::size_t file, Scan& scan) override {
    MemberWalk(scan, tally_).run(scan.format().files().extent(file));
  }

  // The splits follow from the layout's folders.
  void transfer(Archive& archive) override {
    archive(tally_.layout, tally_.masks, tally_.left_out, tally_.left_out_example,
            tally_.may_have_lost_samples, tally_.fewest_suspect_members);
  }

  [[nodiscard]] bool absorb(const ShardScan& other) override {
    const Tally& next = dynamic_cast<const TarScan&>(other).tally_;
    if (next.fewest_suspect_members < tally_.layout.fields_with(next.layout) ||
        !tally_.layout.absorb(next.layout))
      return false;
    for (const std::string& folder : next.layout.folders().folders()) tally_.splits.add(folder);
    tally_.masks.add(next.masks);
    tally_.leave_out(next.left_out_example, next.left_out, next.may_have_lost_samples);
    return true;
  }

  void finish(Scan& scan) override {
    const std::string& dataset = scan.format().files().name();
    Findings& findings = scan.findings();
    findings.left_out = tally_.left_out;
    if (findings.left_out > 0) {
      (tally_.may_have_lost_samples ? findings.warnings : findings.remarks)
          .push_back(fmt::format(
              "{} files in the archives are left out, as links, bookkeeping or names without an "
              "extension; one is {}",
              findings.left_out, quote(tally_.left_out_example)));
    }
    if (!tally_.splits.found().empty() && scan.options().format.empty()) {
      findings.doubts.push_back(
          fmt::format("{}: it holds {}, which are named like different splits; pack each apart, or "
                      "set `format` to tar to read them as one",
                      dataset, tally_.splits.found()));
    }
    if (scan.options().format.empty() && stated_classes_.empty()) {
      tally_.masks.check(
          dataset, "name each like '1.mask.png' beside '1.jpg', or set `format` to tar to read all",
          findings);
    }
    findings.schema = tally_.layout.finish(scan, dataset, stated_classes_);
  }

 private:
  std::span<const std::string> stated_classes_;
  Tally tally_;
};

}  // namespace

std::unique_ptr<ShardScan> start_archive_scan(std::span<const std::string> stated_classes) {
  return std::make_unique<TarScan>(stated_classes);
}

}  // namespace forebay::tar
