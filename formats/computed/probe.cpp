#include "formats/computed/probe.hpp"

#include <cmath>
#include <deque>

#include "base/checksum.hpp"
#include "formats/survey/survey.hpp"

namespace forebay::computed {

Probe::Probe(Workers& workers, std::uint64_t records, Notes& notes) {
  constexpr std::uint64_t kMostBytes = 256 * kMiB;
  take(workers, std::array{std::uint64_t{0}}, notes);
  const std::uint64_t pairs =
      std::clamp<std::uint64_t>(kMostBytes / (2 * heads_[0].record_bytes()), 2, kMostSurveyedPairs);
  take(workers, std::span<const std::uint64_t>(paired_positions(records, pairs)).subspan(1), notes);

  // A record that is skipped says nothing of the rest.
  std::vector<Head> samples;
  for (const auto& [index, head] : heads_) {
    if (head.is_sample()) samples.push_back(head);
  }
  has_labels_ = pairs == kMostSurveyedPairs && !samples.empty() &&
                std::ranges::count(samples, Head::Kind::sample, &Head::kind) == 0;
  if (samples.empty()) samples.push_back({});
  const auto count = static_cast<double>(samples.size());
  std::uint64_t total_bytes = 0;
  for (const Head& head : samples) total_bytes += head.record_bytes();
  mean_ = static_cast<double>(total_bytes) / count;
  for (const Head& head : samples)
    deviation_ += std::pow(static_cast<double>(head.record_bytes()) - mean_, 2);
  deviation_ = std::sqrt(deviation_ / count);
}

void Probe::take(Workers& workers, std::span<const std::uint64_t> indexes, Notes& notes) {
  std::deque<std::shared_ptr<Workers::Run>> runs;
  for (std::size_t done = 0; done < indexes.size(); ++done, runs.pop_front()) {
    while (runs.size() < std::min(2 * workers.size(), indexes.size() - done))
      runs.push_back(workers.submit({indexes[done + runs.size()], 1, 1}, 0));
    workers.take(runs.front(), [&](Bytes record) {
      if ((heads_[indexes[done]] = Head::of(record)).is_sample())
        digest_ = checksum(record, digest_);
    });
    notes.progress("checking samples", done, indexes.size());
  }
}

SizeGuess Probe::guess_at(std::uint64_t index, std::uint64_t count) const {
  // Where samples are sorted by length, those nearby tell more than the mean does.
  constexpr int kNearbyOnASide = 4;
  auto first = heads_.lower_bound(index);
  auto end = first;
  for (int step = 0; step < kNearbyOnASide; ++step) {
    if (first != heads_.begin()) --first;
    if (end != heads_.end()) ++end;
  }
  double nearby = 0;
  for (auto each = first; each != end; ++each)
    nearby += each->second.is_sample() ? static_cast<double>(each->second.record_bytes()) : mean_;
  const double each = nearby / static_cast<double>(std::distance(first, end));
  return {each * static_cast<double>(count), deviation_ / each};
}

}  // namespace forebay::computed
