// Letting go of a loader never hangs.

#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class Closing : public EngineTest {
 protected:
  Closing() {
    options_.strategy = Strategy::none;
    options_.block_size = "32K";
    options_.dram = "1M";
    write(random_datums(900, 3500));
  }
};

// A disk that can be made to give no answer for a while.
struct Stall {
  std::atomic<bool> is_on = false;
  std::promise<void> met;
  std::once_flag once;
};

class StallingQueue final : public ReadQueue {
 public:
  explicit StallingQueue(std::shared_ptr<Stall> stall) : stall_(std::move(stall)) {}

  void push(const Call& call) override { queue_->push(call); }
  void collect(std::vector<Result>& results, unsigned at_least) override {
    if (stall_->is_on) std::call_once(stall_->once, [&] { stall_->met.set_value(); });
    stall_->is_on.wait(true);
    queue_->collect(results, at_least);
  }

 private:
  std::shared_ptr<Stall> stall_;
  std::unique_ptr<ReadQueue> queue_ = make_pread_queue();
};

TEST_F(Closing, AStalledLoaderIsLeftToCloseWhenItCan) {
  const auto stall = std::make_shared<Stall>();
  std::shared_ptr<Engine> engine;
  {
    Platform stalling = platform();
    stalling.io.make_queue = [stall] { return std::make_unique<StallingQueue>(stall); };
    stalling.io.stalls = std::make_shared<StallWatch>(*notes_, std::chrono::milliseconds(100));
    engine = share(open(stalling));
  }
  stall->is_on = true;
  engine->start_epoch(1);
  stall->met.get_future().wait();
  engine.reset();
  EXPECT_GT(stall.use_count(), 1);

  stall->is_on = false;
  stall->is_on.notify_all();
  while (stall.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("had not answered")));
}

TEST_F(Closing, AForkedChildMayDropItsParentsLoader) {
  std::shared_ptr<Engine> engine = share(open());
  ASSERT_TRUE(engine->next(engine->start_epoch(0)));
  const pid_t child = ::fork();
  if (child == 0) {
    engine.reset();
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_each_record(run_epoch(*engine, 1), 1);
}

}  // namespace
}  // namespace forebay::test
