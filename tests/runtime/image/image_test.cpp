// Pixels are compared with Pillow's in tests/frontends/python.

#include <set>

#include "emulation/emulated_gpu.hpp"
#include "runtime/job/open_dataset.hpp"
#include "runtime/random_access.hpp"
#include "tests/support/image_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Images : public FormatTest {
 protected:
  std::uint32_t up_to(std::uint32_t most) {
    return 1 + static_cast<std::uint32_t>(random_() % most);
  }

  std::string any_image(std::uint32_t longest_side) {
    const std::uint32_t width = up_to(longest_side);
    const std::string pixels = random_bytes(random_, 3 * width * up_to(longest_side));
    return random_() % 3 == 0 ? png_of(pixels, width) : jpeg_of(pixels, width, random_() % 2 == 0);
  }
  void put_images(int count) {
    for (int number = 0; number < count; ++number)
      put(std::to_string(number % 3) + "/" + std::to_string(number) + ".jpg", any_image(60));
  }

  void choose_any_options() {
    options_.image_size = ImageSize(up_to(1U << up_to(6)), up_to(1U << up_to(6)));
    options_.crop = static_cast<Crop>(random_() % 3);
    options_.interpolation = static_cast<Interpolation>(random_() % 3);
    options_.flip = true;
    options_.channels = static_cast<Channels>(random_() % 3);
    options_.layout = static_cast<Layout>(random_() % 2);
    options_.mean.assign(random_() % 2, 0.3F);
  }

  std::string pixels_of(const std::string& file, std::uint64_t seed, const Kernels& kernels) const {
    const std::array fields{FieldSpec{"data"}};
    const Survey survey{"bytes", {{"data", "uint8", {-1}}}};
    std::vector<std::vector<std::byte>> values;
    ImageTransform(options_, Outputs(options_, {}, fields, survey, ""), survey, kernels)
        .apply(std::array{FieldValue{ElementType::uint8, {}, as_bytes(file)}}, seed, values);
    return as_string(values.back());
  }

  // One epoch's images, in the order drawn.
  static std::vector<std::string> drawn_from(Engine& engine, std::uint64_t epoch,
                                             EmulatedGpu* gpu = nullptr) {
    std::vector<std::string> images;
    const std::uint64_t ticket = engine.start_epoch(epoch);
    while (const std::optional<Batch> batch = engine.next(ticket)) {
      if (gpu != nullptr) gpu->finish(nullptr);
      for (std::size_t i = 0; i < batch->size() - batch->padding(); ++i)
        images.push_back(as_string((*batch)["data"].record(i)));
    }
    return images;
  }
};

TEST_F(Images, EverySetOfKernelsGivesTheSameBytesAtAnySize) {
  for (int round = 0; round < 400; ++round) {
    choose_any_options();
    const std::string file = any_image(1U << up_to(8));
    ASSERT_EQ(pixels_of(file, round, fastest_kernels()), pixels_of(file, round, portable_kernels()))
        << round;
  }
}

TEST_F(Images, SoDoesEveryRecipe) {
  options_.jitter = {0.4, 0.4, 0.4, 0.2, 0.5};
  options_.grey = 0.2;
  options_.blur = {0.3, 0.1, 9};
  options_.solarize = {0.2};
  options_.erase = "0.5,noise";
  options_.views = "count=2";
  for (int round = 0; round < 300; ++round) {
    choose_any_options();
    options_.augment = round % 2 == 0 ? "trivial" : "rand-n4-m20-mmax30-mstd101";
    options_.pad = round % 3 == 0 ? std::optional(up_to(8)) : std::nullopt;
    const std::string file = any_image(1U << up_to(7));
    ASSERT_EQ(pixels_of(file, round, fastest_kernels()), pixels_of(file, round, portable_kernels()))
        << round;
  }
}

TEST_F(Images, APlainColourStaysExactlyThatAtAnySize) {
  for (int round = 0; round < 200; ++round) {
    choose_any_options();
    options_.mean.clear();
    const std::uint32_t width = up_to(round % 10 == 0 ? 30'000 : 40);
    const std::string pixels = pixels_of(png_of(std::string(3 * width * up_to(9), '\xFB'), width),
                                         round, fastest_kernels());
    ASSERT_EQ(pixels, std::string(pixels.size(), '\xFB')) << round;
  }
}

TEST_F(Images, DamageIsDecodedOrRefused) {
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    choose_any_options();
    std::string file = any_image(40);
    file[random_() % file.size()] = static_cast<char>(random_());
    if (round % 5 == 0) file.resize(random_() % file.size());
    try {
      pixels_of(file, round, fastest_kernels());
    } catch (const BadRecord&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST_F(Images, RandomChoicesDependOnSeedEpochAndDrawAlone) {
  put_images(23);
  options_.image_size = 12;
  options_.crop = Crop::random;
  options_.batch_size = 8;
  options_.lanes = 4;
  options_.block_size = kPageBytes;
  options_.sub_dataset_size = 16 * kPageBytes;
  const auto as_set = [&](std::uint64_t epoch) {
    Engine engine(data_, options_, choose_platform(options_, std::make_shared<QuietNotes>()));
    const std::vector<std::string> images = drawn_from(engine, epoch);
    return std::set(images.begin(), images.end());
  };
  const std::set<std::string> alone = as_set(3);
  EXPECT_NE(as_set(4), alone);

  std::set<std::string> together;
  options_.world_size = 2;
  options_.batch_size = 6;
  options_.strategy = Strategy::none;
  for (const std::uint32_t rank : {0, 1}) {
    options_.rank = rank;
    options_.threads = 1 + 4 * rank;
    together.merge(as_set(3));
  }
  EXPECT_EQ(together, alone);
}

TEST_F(Images, CrossTheBusAsBytesAndBecomeTheSameFloats) {
  put_images(40);
  options_.batch_size = 6;
  options_.mean = {0.1F, 0.5F, 0.9F};
  options_.std = {0.3F};
  for (int round = 0; round < 4; ++round) {
    options_.layout = static_cast<Layout>(round % 2);
    if (round == 2) options_.image_size = ImageSize(40, 50);
    const auto gpu = std::make_shared<EmulatedGpu>(std::chrono::milliseconds(1));
    Engine engine(data_, options_, choose_platform(options_, std::make_shared<QuietNotes>()), 1);
    engine.deliver_to(gpu);
    EXPECT_EQ(drawn_from(engine, 0, gpu.get()), drawn_from(*open(data_), 0));
    if (round < 2) continue;
    EXPECT_NEAR(static_cast<double>(gpu->copied_bytes()), 40 * 6000, 5000);
  }
}

TEST_F(Images, BadOnesLeaveTheRestOfTheirBatchAsItWas) {
  put_images(30);
  options_.decode = true;
  options_.batch_size = 7;
  const std::vector<Record> whole = records_of(data_);
  put("1/0.jpg", "text");
  put("2/99.jpg", any_image(60).substr(0, 60));
  EXPECT_THAT(error_of(data_), HasSubstr(".jpg: record "));
  options_.on_error = OnError::skip;
  EXPECT_EQ(records_of(data_), whole);
  EXPECT_EQ(stats_.skipped, 2);
}

TEST_F(Images, ThatOutgrowTheBudgetGetAWarning) {
  put("a/flat.png", png_of(std::string(3'000'000, 'x'), 1000));
  options_.decode = true;
  EXPECT_EQ(records_of(data_).at(0).at("data").bytes, std::string(3'000'000, 'x'));
  EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("set `image-size`")));
}

TEST_F(Images, ComeOutTheSameByIndexAndUnderEveryOrder) {
  put_images(60);
  options_.image_size = 9;
  expect_same_every_way(data_);
  for (const bool decodes : {true, false}) {
    if (!decodes) options_.image_size.reset();
    const std::vector<Record> expected = records_of(data_);
    options_.strategy = Strategy::fixed;
    options_.block_size = 4 * kPageBytes;
    options_.cache_size = 40 * kPageBytes;
    RandomAccess records(opener_for(data_), options_, choose_platform(options_, notes_));
    for (int round = 0; round < 200; ++round) {
      const std::uint64_t id = random_() % 60;
      ASSERT_EQ(as_string(records.read(RecordId{id}, 0).columns()[0].record(0)),
                expected[id].at("data").bytes);
    }
  }
}

TEST_F(Images, OptionsThatCannotWorkAreRefused) {
  put_images(3);
  const Options plain = options_;
  for (const auto& [name, value, message] : std::vector<std::array<const char*, 3>>{
           {"image-size", "0", "use 1 to 16384"},
           {"image-size", "2x", "HEIGHTxWIDTH"},
           {"crop", "random", "need it"},
           {"crop-area", "0.5,1", "for random crops"},
           {"crop-aspect", "2,1", "the lesser first"},
           {"mean", "123.7,116.3,103.5", "divide it by 255"},
           {"mean", "0,5,0,5", "it has 4 values"},
           {"mean", "nan", "not a number"},
           {"std", "0", "above 0"},
           {"image", "label", "has no field of bytes 'label'; it has 'data' (uint8)"}}) {
    options_ = plain;
    const auto attempt = [&, option = name, text = value] {
      options_.set(option, text);
      open(data_);
    };
    EXPECT_THAT(message_of<OptionError>(attempt), HasSubstr(message));
  }
}

}  // namespace
}  // namespace forebay::test
