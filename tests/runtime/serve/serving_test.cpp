#include <fcntl.h>
#include <sys/mman.h>

#include <map>
#include <set>
#include <thread>

#include "runtime/job/open_dataset.hpp"
#include "runtime/serve/overlays.hpp"
#include "runtime/serve/served_dataset.hpp"
#include "tests/support/runs.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

// A dataset served within this process, over a mapping such as a program would make.
class ServingTest : public EngineTest {
 protected:
  ServingTest() {
    write(random_datums(600, 9000));
    options_.order = Order::stored;
    options_.strategy = Strategy::none;
    options_.block_size = "64K";
    options_.batch_size = 1;

    const UniqueFd file(::open(data_file_.c_str(), O_RDONLY));
    size_ = fs::file_size(data_file_);
    base_ = static_cast<std::byte*>(::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0));
    view_ = overlays_->add({base_, {0, size_}, true, 0}, file.get(), 0, MADV_NORMAL);
  }
  ~ServingTest() override {
    served_.reset();
    overlays_->release(base_, size_);
    ::munmap(base_, size_);
  }

  void serve(const Platform& with) {
    served_ = std::make_unique<ServedDataset>(
        ServedDataset::Setup{.options = options_,
                             .platform = [&] { return with; },
                             .open = opener_for(dataset_),
                             .budget = {options_.dram.bytes},
                             .counters = counters_,
                             .leaving = std::bind_front(&Overlays::lift, overlays_.get())});
  }
  void serve() { serve(platform()); }

  [[nodiscard]] std::string mapped_value(std::uint64_t id) const {
    const Extent extent = served_->job().dataset.index().extent(RecordId{id});
    return as_string({base_ + extent.offset, extent.size});
  }

  // Uses a record as the shim does, and says whether it was served.
  bool use(std::uint64_t id, const void* cursor) {
    const Job& job = served_->job();
    const Extent extent = job.dataset.index().extent(RecordId{id});
    const Draw draw = served_->stored_draw(id);
    const auto guess = served_->sequences().note(
        {.id = id, .last_id = id, .block = draw.block, .bytes = extent.size, .cursor = cursor});
    const BlockServer::Hold hold = served_->reach(guess, draw);
    if (!hold) return false;
    EXPECT_TRUE(as_string(job.order.layout().find_record(draw.block, hold.data, draw.id, extent)) ==
                truth_[id])
        << id;
    return overlays_->lay(*view_, job.order.layout(), draw.block, hold.data, hold.stays);
  }

  std::uint64_t count_served(std::uint64_t first, std::uint64_t end, const void* cursor) {
    std::uint64_t served = 0;
    for (std::uint64_t id = first; id < end; ++id) served += use(id, cursor) ? 1 : 0;
    return served;
  }

  // Reader 0 jumps about; the others seldom do, and the odd ones have cursors.
  std::uint64_t wander(std::size_t reader) {
    std::mt19937_64 random(reader);
    const void* const cursor = reader % 2 == 0 ? nullptr : &cursors_[reader];
    std::uint64_t served = 0;
    for (std::uint64_t step = 0, id = 0; step < 3000; ++step) {
      id = (random() % (reader == 0 ? 2 : 300) == 0 ? random() : id + 1) % truth_.size();
      served += count_served(id, id + 1, cursor);
      // A pointer from earlier, while the window turns under it.
      const std::uint64_t earlier = left_after(id, random() % 60);
      EXPECT_TRUE(mapped_value(earlier) == truth_[earlier]) << earlier;
    }
    return served;
  }

  [[nodiscard]] std::uint64_t all_blocks_bytes() const {
    return served_->job().order.layout().source_bytes();
  }

  std::unique_ptr<Overlays> overlays_ = std::make_unique<Overlays>();
  std::byte* base_;
  std::size_t size_;
  std::shared_ptr<Overlays::View> view_;
  ShimCounters counters_{};
  std::unique_ptr<ServedDataset> served_;
  std::array<char, 4> cursors_{};
};

TEST_F(ServingTest, ReadersOfEveryKindAtOnceSeeTrueBytes) {
  for (const Strategy strategy : {Strategy::sliding, Strategy::fixed, Strategy::none}) {
    options_.strategy = strategy;
    options_.cache_size = "1M";
    options_.dram = "700K";
    serve();
    std::atomic<std::uint64_t> served = 0;
    std::vector<std::thread> readers;
    readers.reserve(cursors_.size());
    for (std::size_t reader = 0; reader < cursors_.size(); ++reader) {
      readers.emplace_back([&, reader] { served += wander(reader); });
    }
    for (std::thread& reader : readers) reader.join();
    EXPECT_GT(served, 1000);
    EXPECT_THAT(notes_->warnings(), IsEmpty());
    served_.reset();
    fs::remove_all(options_.cache);  // Its overlays keep the resident set in use.
  }
}

TEST_F(ServingTest, CursorsThatMoveTogetherShareEachRead) {
  serve();
  std::uint64_t served = 0;
  for (std::uint64_t id = 0; id < 500; id += 10) {
    for (const char& cursor : cursors_) served += count_served(id, id + 10, &cursor);
  }
  EXPECT_EQ(served, 500 * cursors_.size());
  EXPECT_LE(counters_.disk, all_blocks_bytes());
}

TEST_F(ServingTest, CursorsFarApartAreBothReadAheadFor) {
  serve();
  std::uint64_t served = 0;
  count_served(280, 300, &cursors_[1]);
  for (std::uint64_t id = 0; id < 200; ++id) {
    served +=
        count_served(id, id + 1, cursors_.data()) + count_served(300 + id, 301 + id, &cursors_[1]);
  }
  EXPECT_EQ(served, 400);
  EXPECT_LE(counters_.disk, all_blocks_bytes());
}

TEST_F(ServingTest, AnAbandonedCursorGivesUpTheWindow) {
  serve();
  EXPECT_GT(count_served(300, 450, cursors_.data()), 140);
  EXPECT_EQ(count_served(0, 250, &cursors_[1]), 250);
}

TEST_F(ServingTest, ShortRunsCauseNoReads) {
  serve();
  for (std::uint64_t start = 550; start > 0; start -= 50) {
    EXPECT_EQ(count_served(start, start + 5, nullptr), 0);
    EXPECT_EQ(count_served(600 - start, 602 - start, cursors_.data()), 0);
  }
  EXPECT_EQ(counters_.disk, 0);
  EXPECT_GT(count_served(0, 40, nullptr), 30);
}

TEST_F(ServingTest, AReaderDoesNotWaitLongForAStoppedFiller) {
  options_.strategy = Strategy::fixed;
  serve();
  const UniqueFd other(::open(files_under(options_.cache, ".blocks").at(0).c_str(), O_RDWR));
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_len = 1;
  ASSERT_EQ(::fcntl(other.get(), F_OFD_SETLK, &lock), 0);
  EXPECT_FALSE(served_->server().touch(BlockId{0}));
  EXPECT_TRUE(served_->server().touch(BlockId{1}));
}

// Or a worker that ends by _exit would lose the blocks that were read ahead for it.
TEST_F(ServingTest, AForkedWorkerGetsABlockOnlyOnceItIsSealed) {
  struct SlowToSeal final : Medium {
    SlowToSeal() : Medium({.kind = "slow", .description = "slow"}) {}
    void did_read(std::span<const Range> /*ranges*/, Clock::time_point /*start*/) override {
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    }
  };
  options_.strategy = Strategy::fixed;
  serve();  // Indexes it.
  served_.reset();
  for (const fs::path& file : files_under(options_.cache, ".blocks")) fs::remove(file);
  Platform slow = platform();
  slow.medium = std::make_shared<SlowToSeal>();
  ServedDataset::note_fork();
  serve(slow);
  for (std::uint64_t id = 0; id < 600; ++id) {
    ASSERT_TRUE(use(id, cursors_.data()));
    ASSERT_TRUE(served_->cache().is_sealed(served_->stored_draw(id).block)) << id;
  }
}

TEST_F(ServingTest, AReaderThatCannotBeMadeCostsOneWarning) {
  serve();  // Indexes it.
  served_.reset();
  Platform failing = platform();
  failing.io.make_queue = [real = failing.io.make_queue, made = std::make_shared<int>(0)] {
    if (++*made > 2) throw Error("no more queues");
    return real();
  };
  serve(failing);
  EXPECT_EQ(count_served(0, 600, cursors_.data()), 0);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("no more queues")));
}

TEST_F(ServingTest, AFileWrittenMeanwhileIsLeftToTheSource) {
  serve();
  overwrite(data_file_, size_ - 1, "!");
  fs::last_write_time(data_file_, fs::file_time_type::clock::now() + std::chrono::hours(1));
  EXPECT_EQ(count_served(0, 600, cursors_.data()), 0);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("changed while it was being read")));
}

TEST_F(ServingTest, TheOldestOverlaysMakeWayAtTheLimit) {
  constexpr std::size_t kPages = Overlays::kMostOverlays + 100;
  const SyntheticIndex made(even_extents(kPages, 100));
  const BlockLayout layout(made.index, kPageBytes);
  const std::uint64_t size = kPages * kPageBytes;
  const UniqueFd zeros = memory_file("zeros", size);
  const Mapping mapped = Mapping::read_only(zeros.get(), size);
  const UniqueFd block = memory_file("block", kPageBytes);
  Mapping::of_file(block.get(), kPageBytes).bytes()[0] = std::byte{1};
  const Mapping ones = Mapping::read_only(block.get(), kPageBytes);

  const auto view =
      overlays_->add({mapped.data(), {0, size}, true, 0}, zeros.get(), 0, MADV_NORMAL);
  const auto count_ones = [&] {
    return std::ranges::count_if(layout.blocks(), [&](const Block& b) {
      return mapped.data()[round_down(b.first_offset)] == std::byte{1};
    });
  };
  for (BlockId number{}; number < kPages; ++number)
    ASSERT_TRUE(overlays_->lay(*view, layout, number, ones.data(), true));
  EXPECT_EQ(count_ones(), Overlays::kMostOverlays);
  EXPECT_NE(::mprotect(mapped.data() + size - kPageBytes, kPageBytes, PROT_READ | PROT_WRITE), 0);
  overlays_->release(*view);
  EXPECT_EQ(count_ones(), 0);
}

TEST(Pins, TheBlockThatWasUnpinnedFirstLeavesFirstAndPinnedOnesStay) {
  Pins pins(4);
  for (BlockId block{}; block < 4; ++block) pins.pin(block);
  for (BlockId block{}; block < 3; ++block) pins.enter_window(block);
  EXPECT_EQ(pins.evict(), std::nullopt);
  EXPECT_FALSE(pins.unpin(BlockId{3}));
  for (const BlockId block : {BlockId{2}, BlockId{0}, BlockId{1}}) EXPECT_TRUE(pins.unpin(block));
  pins.pin(BlockId{0});
  EXPECT_EQ(pins.evict(), BlockId{2});
  EXPECT_EQ(pins.evict(), BlockId{1});
  EXPECT_EQ(pins.evict(), std::nullopt);
}

}  // namespace
}  // namespace forebay::test
