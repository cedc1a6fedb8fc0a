#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "runtime/host/platform.hpp"
#include "runtime/host/ranks.hpp"
#include "runtime/image/transform.hpp"
#include "runtime/order/schedule.hpp"
#include "runtime/plan/outline.hpp"
#include "runtime/residence.hpp"
#include "runtime/scan_spool.hpp"

namespace forebay {

// Everything that is settled before a run: the dataset, its cut, its order, and that the budgets
// can work. Making one takes nothing of the tier but for its spool, which alone is mutable.
class Job {
 public:
  using OpenFormat = std::function<std::unique_ptr<Format>(const Job& job)>;

  // `open` may use the job's options, parts and cache. Throws Error.
  Job(const OpenFormat& open, const Options& options, Parts parts, CacheDirectory::Role role);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  // With their ranks.
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Parts& parts() const { return parts_; }
  [[nodiscard]] Notes& notes() const { return *parts_.notes; }
  [[nodiscard]] Medium& medium() const { return *parts_.medium; }
  // Null if there is none to use.
  [[nodiscard]] const CacheDirectory* cache() const { return cache_ ? &*cache_ : nullptr; }
  [[nodiscard]] const Dataset& dataset() const { return dataset_; }
  // Null unless images are decoded.
  [[nodiscard]] const ImageTransform* image_transform() const { return image_transform_.get(); }
  // Of its batches, as they are in the host's memory.
  [[nodiscard]] std::vector<FieldSpec> staged_fields(bool is_for_gpu) const;
  // What its scan has kept for the cache; null if it was to keep nothing.
  [[nodiscard]] ScanSpool* spool() const { return spool_.get(); }
  [[nodiscard]] const Overheads& overheads() const { return overheads_; }
  [[nodiscard]] const Arrangement& arrangement() const { return arrangement_; }
  [[nodiscard]] const Cut& cut() const { return arrangement_.cut(); }
  [[nodiscard]] const BlockLayout& layout() const { return arrangement_.layout(); }
  [[nodiscard]] const Ordering& ordering() const { return arrangement_.ordering(); }
  // Of the blocks that this rank reads.
  [[nodiscard]] const Ranking& ranking() const { return ranking_; }
  [[nodiscard]] const Residence& residence() const { return residence_; }
  [[nodiscard]] EpochShape epoch_shape() const {
    return {dataset_.index().records(), ordering().visits_per_epoch(), options_};
  }

  // Of the last batch that any rank has in an epoch, padding included. It takes as long as to plan.
  [[nodiscard]] std::vector<std::uint64_t> last_ids_of(std::uint32_t rank,
                                                       std::uint64_t epoch) const;

  // How far ahead whole blocks of a paged tier are read. 0 if the tier is not paged, or if the page
  // cache cannot even hold the blocks in use.
  [[nodiscard]] std::uint64_t page_ahead_bytes() const { return page_ahead_bytes_; }

  // The best plan for the room that the cache has now. `hosting` is set under the shim.
  [[nodiscard]] Plan plan(std::optional<Hosting> hosting = {}) const;
  [[nodiscard]] Plan plan_without_tier(std::optional<Hosting> hosting = {}) const;
  [[nodiscard]] Outline outline(const Plan& plan) const;
  // Warns if `plan` has records read singly.
  void comment_on(const Plan& plan) const;

 private:
  // The ranks that share the tier, this one among them.
  [[nodiscard]] std::uint32_t neighbours() const;
  [[nodiscard]] PlanInputs plan_inputs(std::optional<Hosting> hosting = {}) const;
  [[nodiscard]] std::vector<double> own_demand() const;
  [[nodiscard]] Geometry own_geometry() const;
  [[nodiscard]] Residence choose_residence() const;
  [[nodiscard]] std::uint64_t standing_bytes() const;
  // Whether `auto` puts no blocks in the cache, as no faster than the source.
  [[nodiscard]] bool shuns_cache(const Source& source) const;
  [[nodiscard]] Dataset index(std::unique_ptr<Format> format, CacheDirectory::Role role);
  // What the dataset has in the cache besides blocks.
  [[nodiscard]] std::uint64_t kept_bytes() const;
  [[nodiscard]] std::uint64_t stated_tier_bytes() const;
  [[nodiscard]] CacheRoom tier_room(const std::optional<Hosting>& hosting) const;
  void comment_on_room(std::uint64_t room_bytes, bool expects_all) const;

  Options options_;
  RankRange local_ranks_;
  std::uint32_t cpus_;
  Parts parts_;
  std::optional<CacheDirectory> cache_;
  std::unique_ptr<ScanSpool> spool_;
  Dataset dataset_;
  std::unique_ptr<ImageTransform> image_transform_;
  Overheads overheads_;
  Arrangement arrangement_;
  Ranking ranking_;
  Geometry geometry_;  // Of the blocks in `ranking_`.
  Residence residence_;
  std::uint64_t page_ahead_bytes_;
};

}  // namespace forebay
