// Text from users and servers: options, resume states, patterns, URLs, AWS profiles, HTTP's
// replies, S3's listings and launchers' variables. The first part is a letter for the kind. Nothing
// here opens a socket.

#include <fmt/format.h>

#include "base/options/table.hpp"
#include "emulation/nvram_profile.hpp"
#include "io/find_files.hpp"
#include "io/remote/aws_account.hpp"
#include "io/remote/http_attempt.hpp"
#include "io/remote/remote_store.hpp"
#include "io/remote/s3_page.hpp"
#include "runtime/job/resume_state.hpp"
#include "runtime/ranks/launcher.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/environment.hpp"

namespace forebay::fuzz {
namespace {

Options options_from(std::string_view lines) {
  Options options;
  while (!lines.empty()) {
    std::string_view value = take_until(lines, '\n');
    const std::string_view name = take_until(value, '=');
    options.set(name, value);
  }
  return options;
}

void use_options(const std::string& lines) {
  const Options options = options_from(lines);
  validate(options);
  reading_options(options);
  if (const TierChoice tier(options.tier); tier.kind == TierChoice::Kind::emulated)
    NvramProfile::parse(tier.profile);
}

void use_state(const std::string& json, const std::string& lines) {
  const ResumeState state(json);
  expect(ResumeState(state.to_json()).to_json() == state.to_json(), "a state changes when saved");
  (void)state.applied_to(options_from(lines));
}

// A few files in two levels of folders.
class ToyStore final : public Store {
 public:
  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override {
    std::vector<std::optional<Entry>> entries;
    for (const std::string& path : paths) {
      entries.emplace_back();
      if (path.find_first_of("*?[{") == std::string::npos)
        entries.back() = Entry{"", path.ends_with('d'), FileStamp::of_object(1, "")};
    }
    return entries;
  }
  [[nodiscard]] std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const override {
    std::vector<std::vector<Entry>> lists;
    for (const std::string& path : folders) {
      lists.push_back({{"a-01.tar", false, FileStamp::of_object(1, "")}, {".hidden"}});
      if (!path.ends_with("d/d")) lists.back().push_back({"d", true});
    }
    return lists;
  }
  [[nodiscard]] std::string canonical(const std::string& path) const override { return path; }
  [[nodiscard]] std::unique_ptr<Source> open(
      const std::string& /*root*/, std::shared_ptr<const Listing> /*listing*/) const override {
    return nullptr;
  }
};

void use_pattern(const std::string& pattern) {
  // The million names that braces may stand for would take all of the time.
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  if (std::ranges::count_if(pattern, is_digit) > 4 || std::ranges::count(pattern, ',') > 8) return;
  test::QuietNotes notes;
  find_files(pattern, std::make_shared<ToyStore>(), notes);
}

void use_url(const std::string& text) {
  redacted(text);
  if (!is_url(text)) return;
  without_secrets(text);
  remote::key_prefix(text);
}

void use_profiles(const std::string& config, const std::string& credentials) {
  ::clearenv();  // Of whatever account the user has.
  ::setenv("AWS_CONFIG_FILE", (folder() / "config").c_str(), 1);
  ::setenv("AWS_SHARED_CREDENTIALS_FILE", (folder() / "credentials").c_str(), 1);
  test::write_file(folder() / "config", config);
  test::write_file(folder() / "credentials", credentials);
  const auto account = remote::AwsAccount::from_environment();
  (void)account.sign(account.url_of("bucket", "key") + "?b=1&a", 0);
}

void use_keys(std::string_view json) {
  (void)remote::Command(json);  // It is split, and never run.
  if (const auto keys = remote::AwsKeys::parse(json))
    expect((keys->id + keys->token).find_first_of("\r\n") == std::string::npos,
           "keys break a header");
}

void use_page(const std::string& xml) {
  const std::string path = "s3://bucket/d";
  remote::Reply reply;
  reply.status = 200;
  reply.body = xml;
  const remote::S3Page page(path, reply);
  Listing::Builder listing(path);
  std::uint64_t largest = 0;
  for (const Store::Entry& entry : page.entries()) {
    listing.add(entry.name, entry.stamp);
    largest = std::max(largest, entry.stamp.size);
  }
  expect(listing.finish().size_bytes() >= largest, "the sizes overflow");
  if (!page.is_last()) (void)page.token_after("");
}

// The transfer is never started: the reply is handed over as libcurl would.
void use_reply(std::string_view headers, std::string_view body, std::uint64_t range_bytes) {
  static CURLM* const multi = remote::Curl::get().multi_init();
  std::vector<std::byte> room(range_bytes);
  const remote::Get get{.path = "a", .range = {4, range_bytes}, .into = room.data()};
  remote::HttpAttempt attempt(multi, {}, get, "http://127.0.0.1:1/a", {});
  bool goes_on = true;
  while (goes_on && !headers.empty()) goes_on = attempt.take_header(take_until(headers, '\n'));
  goes_on = goes_on && attempt.take_header("\r\n");
  while (goes_on && !body.empty()) goes_on = attempt.take_body(take_until(body, '\n'));
  const remote::Reply reply = attempt.finish(goes_on ? CURLE_OK : CURLE_WRITE_ERROR).reply;
  expect(reply.received <= range_bytes, "a reply overruns its range");
}

// The values of these variables, a line each.
void use_launch(std::string_view values) {
  std::string settings;
  for (const char* const name :
       {"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NODEID",
        "SLURM_STEP_TASKS_PER_NODE", "SLURM_GTIDS", "RANK", "WORLD_SIZE", "LOCAL_RANK",
        "LOCAL_WORLD_SIZE"}) {
    const std::string_view line = take_until(values, '\n');
    settings += fmt::format("{}={} ", name, line.substr(0, line.find_first_of(" \t\r\v\f")));
  }
  const test::Environment environment(settings);
  if (const std::optional<Launch> launch = find_launch()) {
    expect(launch->rank < launch->world_size && launch->local_rank < launch->local_size &&
               launch->local_size <= launch->world_size,
           "a launch contradicts itself");
  }
}

void run_settings(const Parts& parts) {
  const char kind = parts[0].c_str()[0];
  if (kind == 'o') use_options(part(parts, 1));
  if (kind == 'r') parse_rate(part(parts, 1)), parse_duration(part(parts, 2), "seconds");
  if (kind == 's') use_state(part(parts, 1), part(parts, 2));
  if (kind == 'p') use_pattern(part(parts, 1));
  if (kind == 'u') use_url(part(parts, 1));
  if (kind == 'a') use_profiles(part(parts, 1), part(parts, 2));
  if (kind == 'k') use_keys(part(parts, 1));
  if (kind == 'h') use_reply(part(parts, 1), part(parts, 2), part(parts, 3).size());
  if (kind == 'l') use_launch(part(parts, 1));
  if (kind == 'x') use_page(part(parts, 1));
}

std::vector<Parts> settings_seeds() {
  return {
      {"o", "batch_size=8\ndram=1.5GiB\ncache-size=150MB\nblock-size=4096\nsub-dataset-size=1 m"},
      {"o", "order=balanced\nclass-weights=7:4, 9:0.5\nrare-size=1G\nlanes=2\ndevice=cuda:1"},
      {"o", "tier=numa:1\nstrategy=fixed\nio=pread\ncache=~/c\nheader=yes\nskip-lines=2\nseed=1"},
      {"o", "tier=emulated:optane,read=1GB/s\non-error=skip\nthreads=2\nrank=0\nworld-size=2"},
      {"o", "image-size=24x32\ncrop=random\ncrop-area=0.1,1\ncrop-aspect=1,2\nchannels=grey"},
      {"o", "image-size=8\nresize=9\nmean=0.5\nstd=0.2,0.2,0.2\nlayout=HWC\ndtype=float32"},
      {"o", "augment=rand-m9-n2-mstd0.5-inc1\njitter=0.4\nblur=1,1,2\nerase=0.2,noise\npad=4"},
      {"o", "views=count=2 image-size=8 grey=0.2; 3 solarize=0.5,9\nmasks=a,b\nshrink=9"},
      {"l", "0\n5\n8\n1\n2\n2(x2),4\n4,5,6,7"},
      {"l", "0\n1\n2\n0\n1\n1(x2)\n1\n5\n8\n1\n4"},
      {"r", "150MB/s", "0.5"},
      {"s",
       R"({"version":1,"dataset":"00ff","records":9,"epoch":1,"batches":2,"global-batch-size":64,)"
       R"("order":"balanced","seed":"7","repeat":1,"drop-last":false,"lanes":2,"block-size":4096,)"
       R"("sub-dataset-size":8192,"rare-size":0,"class-weights":"1,2"})",
       "world-size=2\nrank=1"},
      {"p", "r/{a,d}-{08..10}.tar"},
      {"p", "d/**/[a-c]-*.ta?"},
      {"u", "https://user:pass/word@[::1]:80/a%20b?query#part"},
      {"u", "s3://bucket/key?"},
      {"a",
       "[default] # a\nregion = cn-x\nservices=s\nmax_attempts: 3\ns3 =\n addressing_style = "
       "virtual\n"
       "[services 's']\ns3 =\n  endpoint_url = http://127.0.0.1:1/a\n",
       "[default]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token=c\n"},
      {"k", R"({"Version":1,"AccessKeyId":"a","SecretAccessKey":"b","SessionToken":"c",)"
            R"("Expiration":"2030-01-02T03:04:05.6+01:00"})"},
      {"h", "HTTP/1.1 206 OK\r\nContent-Range: bytes 4-9/10\r\nETag: W/\"e\"\r\n", "ab\ncd",
       "range"},
      {"h", "HTTP/1.1 100\n\nHTTP/1.1 200\nContent-Length: 9\nRetry-After: 1", "abcde\nfg", "ab"},
      {"x",
       "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated>"
       "<NextContinuationToken>a&amp;&#x4E2D;</NextContinuationToken><Contents><Key>d/a+%2B</Key>"
       "<Size>18446744073709</Size><ETag>W/&quot;e&#34;</ETag></Contents><CommonPrefixes>"
       "<Prefix>d/e/</Prefix></CommonPrefixes></ListBucketResult>"}};
}

}  // namespace

const Target kSettings{"settings", settings_seeds, run_settings};

}  // namespace forebay::fuzz
