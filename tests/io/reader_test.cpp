#include <map>

#include "io/extent_reader.hpp"
#include "io/hopping_reader.hpp"
#include "io/local/local_file.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

// Lets a test change each call's length on its way in, and its result on its way out.
class MeddlingQueue final : public ReadQueue {
 public:
  // Returns a result to give in place of the real one, or 0.
  using Meddle = std::function<std::int64_t(Call& call)>;

  MeddlingQueue(std::unique_ptr<ReadQueue> real, Meddle meddle)
      : real_(std::move(real)), meddle_(std::move(meddle)) {}

  void push(const Call& call) override {
    Call changed = call;
    replaced_.at(call.id) = meddle_(changed);
    real_->push(changed);
  }

  void collect(std::vector<Result>& results, unsigned at_least) override {
    const std::size_t first = results.size();
    real_->collect(results, at_least);
    for (Result& result : std::span(results).subspan(first)) {
      if (replaced_.at(result.id) != 0) result.count = replaced_.at(result.id);
    }
  }

 private:
  std::unique_ptr<ReadQueue> real_;
  Meddle meddle_;
  std::array<std::int64_t, kDepth> replaced_{};
};

class ReaderTest : public ::testing::TestWithParam<Io> {
 protected:
  void SetUp() override {
    SKIP_UNLESS(
        GetParam() == Io::pread || choose_io(Io::automatic, notes_).queue_name == "io_uring",
        "io_uring");
    setup_ = choose_io(GetParam(), notes_);
    setup_.first_retry_delay = std::chrono::microseconds(100);
    write_file(path_, content_);
    drop_cached_pages(path_);
  }

  void meddle(const MeddlingQueue::Meddle& meddle) {
    setup_.make_queue = [meddle, real = setup_.make_queue] {
      return std::make_unique<MeddlingQueue>(real(), meddle);
    };
  }

  static std::string read_whole(const Source& source) {
    return as_string(ExtentReader(source, round_up(source.size())).copy({0, source.size()}));
  }

  TempDirectory directory_;
  fs::path path_ = directory_ / "file";
  std::mt19937_64 random_{1};
  // More pieces than the queue is deep, and no whole number of pages.
  std::string content_ = random_bytes(random_, 35 * kMiB + 1234);
  QuietNotes notes_;
  IoSetup setup_;
};

TEST_P(ReaderTest, ReadsAFileAndLeavesNoCopyInThePageCache) {
  const LocalFile file(path_, setup_, notes_);
  EXPECT_TRUE(read_whole(file) == content_);
  EXPECT_EQ(cached_bytes(path_), 0);
}

TEST_P(ReaderTest, DeliversExtentsInTheOrderAsked) {
  std::vector<Extent> extents;
  for (std::uint64_t offset = 0; extents.size() < 3000;) {
    offset = random_() % 4 == 0 ? random_() : offset + random_() % 9000;
    offset %= content_.size();
    extents.push_back(
        {offset, std::min(content_.size() - offset, random_() % (1U << random_() % 17))});
  }
  const LocalFile file(path_, setup_, notes_);
  std::uint64_t next = 0;
  ExtentReader(file, ExtentReader::buffer_bytes_for(64 * kKiB))
      .read(
          extents.size(), [&](std::uint64_t i) { return extents[i]; },
          [&](std::uint64_t i, std::span<const std::byte> bytes) {
            ASSERT_EQ(i, next++);
            ASSERT_TRUE(as_string(bytes) == content_.substr(extents[i].offset, extents[i].size));
          });
  EXPECT_EQ(next, extents.size());
}

TEST_P(ReaderTest, FinishesShortAndInterruptedReads) {
  meddle([&](ReadQueue::Call& call) -> std::int64_t {
    if (call.into.size() <= kPageBytes) return 0;
    call.into = call.into.first(round_up(1 + random_() % round_down(call.into.size())));
    const std::array<std::int64_t, 5> results{0, 0, -EINTR, -EAGAIN, 1};
    return results.at(random_() % results.size());
  });
  EXPECT_TRUE(read_whole(LocalFile(path_, setup_, notes_)) == content_);
}

TEST_P(ReaderTest, FallsBackToBufferedReadsThatDropTheirPages) {
  int direct_fd = -1;
  meddle([&](const ReadQueue::Call& call) { return call.fd == direct_fd ? -EINVAL : 0; });
  const LocalFile file(path_, setup_, notes_);
  direct_fd = file.descriptor(LocalFile::Route::direct);
  EXPECT_TRUE(read_whole(file) == content_);
  EXPECT_THAT(file.method(), HasSubstr("buffered"));
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("no O_DIRECT")));
  EXPECT_EQ(cached_bytes(path_), 0);
}

TEST_P(ReaderTest, TakesCachedPagesFromThePageCacheAndLeavesThem) {
  setup_.use_page_cache = true;
  const LocalFile file(path_, setup_, notes_);
  EXPECT_NE(file.route_for({0, kMiB}), LocalFile::Route::page_cache);
  EXPECT_TRUE(holds_on_some_try([&] {
    read_file(path_);
    EXPECT_TRUE(read_whole(file) == content_);
    return file.route_for({0, kMiB}) == LocalFile::Route::page_cache &&
           cached_bytes(path_) >= content_.size();
  }));
  EXPECT_THAT(file.method(), HasSubstr("page cache"));
}

TEST_P(ReaderTest, APassingErrorCostsOneWarning) {
  std::map<std::uint64_t, int> tries;
  meddle([&](const ReadQueue::Call& call) { return ++tries[call.offset] <= 7 ? -EIO : 0; });
  EXPECT_TRUE(read_whole(LocalFile(path_, setup_, notes_)) == content_);
  EXPECT_THAT(notes_.warnings(),
              ElementsAre(HasSubstr("trying again after an error (Input/output")));
}

TEST_P(ReaderTest, ADeadDiskIsNotAskedEightTimesForEveryPiece) {
  std::map<std::uint64_t, int> tries;
  meddle([&](const ReadQueue::Call& call) { return ++tries[call.offset] > 0 ? -EIO : 0; });
  EXPECT_THROW(read_whole(LocalFile(path_, setup_, notes_)), DataError);
  EXPECT_EQ(tries[35 * kMiB], 1);
}

TEST_P(ReaderTest, EachStallIsReportedWhileItLasts) {
  setup_.stalls = std::make_shared<StallWatch>(notes_, std::chrono::milliseconds(20));
  const LocalFile file(path_, setup_, notes_);
  const auto stall = [&] {
    const StallWatch::Wait wait = file.waiting();
    while (!setup_.stalls->is_stalled()) std::this_thread::yield();
    return notes_.warnings();
  };
  const std::size_t first = stall().size();
  EXPECT_FALSE(setup_.stalls->is_stalled());
  std::this_thread::sleep_for(std::chrono::seconds(1));
  EXPECT_THAT(stall(), AllOf(::testing::SizeIs(first + 1),
                             ::testing::Each(HasSubstr(path_.string() + ": at "))));
}

TEST_P(ReaderTest, ANewModeIsOnlyANoteAndAReplacedFileAWarning) {
  const LocalFile file(path_, setup_, notes_);
  read_whole(file);
  for (int times = 0; times < 2; ++times) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // A tick of the files' clock.
    fs::permissions(path_, fs::perms::owner_read);
    file.require_unchanged();
    file.require_unchanged();
    EXPECT_EQ(file.take_touched().size(), 1);
  }
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("a new ctime")));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  fs::remove(path_);
  write_file(path_, "new");
  EXPECT_TRUE(read_whole(file) == content_);
  EXPECT_THAT(notes_.warnings(), ElementsAre(HasSubstr("replaced")));
}

TEST_P(ReaderTest, AHoppingReaderGivesTheSameBytesAndReadsLittleElse) {
  const LocalFile file(path_, setup_, notes_);
  HoppingReader reader(file, file.size());
  for (std::uint64_t offset = 0; offset < content_.size();) {
    const std::uint64_t size = std::min(1 + random_() % 5000, content_.size() - offset);
    ASSERT_TRUE(as_string(reader.peek(offset, size)) == content_.substr(offset, size));
    offset += random_() % 2 == 0 ? random_() % size : 500 * kKiB;
  }
  EXPECT_LT(reader.bytes_read(), content_.size() / 8);
}

TEST_P(ReaderTest, AFailedReadNamesFileAndOffsetAndSparesTheNext) {
  meddle([](const ReadQueue::Call& call) { return call.offset == 3 * kMiB ? -EIO : 0; });
  const LocalFile file(path_, setup_, notes_);
  ExtentReader reader(file, 8 * kMiB);
  EXPECT_THAT(message_of<DataError>([&] {
                reader.copy({0, 8 * kMiB});
              }),
              HasSubstr(path_.string() + ": cannot read at offset 3145728: Input/output error"));
  EXPECT_EQ(as_string(reader.copy({5, 10})), content_.substr(5, 10));
}

TEST_P(ReaderTest, AFileCutOrRewrittenMeanwhileIsAnError) {
  fs::last_write_time(path_, fs::last_write_time(path_) - std::chrono::hours(1));
  const LocalFile rewritten(path_, setup_, notes_);
  overwrite(path_, 0, "x");
  EXPECT_THAT(message_of<DataError>([&] { read_whole(rewritten); }), HasSubstr("changed while"));

  const LocalFile cut(path_, setup_, notes_);
  fs::resize_file(path_, kMiB + 5);
  EXPECT_THAT(message_of<DataError>([&] { read_whole(cut); }), HasSubstr("changed while"));
}

INSTANTIATE_TEST_SUITE_P(Io, ReaderTest, ::testing::Values(Io::uring, Io::pread),
                         [](const auto& test) {
                           return test.param == Io::uring ? "uring" : "pread";
                         });

}  // namespace
}  // namespace forebay::test
