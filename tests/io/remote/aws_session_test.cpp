#include "io/remote/aws_session.hpp"

#include <fmt/core.h>

#include <thread>

#include "tests/io/remote/mock_store.hpp"

namespace forebay::test {
namespace {

using remote::AwsKeys;

std::string keys_json(const std::string& more) {
  return R"({"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "HUSH")" + more + "}";
}

TEST(ProcessKeys, ExpireAtTheTimeStatedInAnyZone) {
  for (const std::string time : {"2030-01-02T03:04:05Z", "2030-01-02T03:04:05.678901+00:00",
                                 "2030-01-02T08:34:05+05:30", "2030-01-01T19:04:05-0800"})
    EXPECT_EQ(AwsKeys::parse(keys_json(R"(, "Expiration": ")" + time + '"'))->expiry, 1893553445);
  EXPECT_EQ(AwsKeys::parse(keys_json(R"(, "Expiration": null)"))->expiry, std::nullopt);
}

TEST(ProcessKeys, AreRefusedUnlessWhole) {
  for (const std::string& json :
       {std::string(), std::string("[1]"), std::string(R"({"Version": 1, "AccessKeyId": "id"})"),
        keys_json(R"(, "Version": 2)"), keys_json(R"(, "Expiration": "soon")"),
        keys_json(R"(, "SessionToken": 7)"), keys_json(R"(, "SessionToken": "a\r\nHost: b")")})
    EXPECT_FALSE(AwsKeys::parse(json).has_value()) << json;
}

TEST(Command, SplitsItsLineAsPythonsShlexDoes) {
  EXPECT_THAT(remote::Command(R"( a  'b "c\' "d 'e\"\\\f"g h\ i '' $j;k\\ )").words(),
              ElementsAre("a", R"(b "c\)", R"(d 'e"\\fg)", "h i", "", R"($j;k\)"));
  EXPECT_EQ(remote::Command("printf %s $HOME;*").output(), "$HOME;*");
}

// Its profile's `credential_process` prints the file "keys", and counts its runs.
class KeysFromAProcess : public RemoteStoreTest {
 protected:
  KeysFromAProcess() { use("echo >>~/runs && cat ~/keys"); }

  void use(const std::string& command) {
    write_file(home_ / "process", command);
    write_file(home_ / ".aws/config",
               "[default]\ncredential_process = sh '" + (home_ / "process").string() + "' HUSH");
  }
  void issue(const std::string& token, std::time_t lifetime_seconds = 3600) {
    const std::string expiry = format_utc(std::time(nullptr) + lifetime_seconds, "%FT%TZ");
    write_file(
        home_ / "keys",
        keys_json(fmt::format(R"(, "SessionToken": "{}", "Expiration": "{}")", token, expiry)));
  }
  std::size_t runs() { return read_file(home_ / "runs").size(); }
};

TEST_F(KeysFromAProcess, AreRenewedOnceForAllTheRequestsThatWereRefused) {
  std::string content;
  for (int file = 10; file < 50; ++file) content += padded(put(fmt::format("bucket/{}", file), 9));
  const fs::path token = home_ / "token";
  const auto replace_token = [&](const std::string& text) {
    write_file(token, text);
    issue(text);
  };
  replace_token("HUSH-1");
  serve({"--keys=id:HUSH", "--token-file", token});
  const FileSet files = find("s3://bucket").files;
  EXPECT_EQ(runs(), 1);
  replace_token("HUSH-2");
  set("HOME", "/that of another dataset");
  EXPECT_TRUE(read_pages(files.source()) == content);
  EXPECT_EQ(runs(), 2);
}

TEST_F(KeysFromAProcess, OutliveAFailedRenewalAndAServerThatForgetsThem) {
  const std::string content = put("bucket/a", 9);
  issue("HUSH-1");
  serve({"--keys=id:HUSH:HUSH-2"});
  const auto store = open_remote_store("s3://bucket", notes_);
  issue("HUSH-2");
  use("test -e ~/failed && cat ~/keys || { touch ~/failed && false; }");
  EXPECT_EQ(find_files("s3://bucket/a", store, notes_).files.read(0, 0, 9), content);
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("repeated after: HTTP 400, ExpiredToken")));

  issue("HUSH-2", -1);
  serve({"--keys=id:HUSH", "--fault=403"});
  EXPECT_TRUE(reads_as("s3://bucket/a", content));
}

TEST_F(KeysFromAProcess, AreRenewedBeforeTheyExpireOrElseKept) {
  issue("HUSH-1", 8);
  remote::AwsSession failing(remote::AwsAccount::from_environment(), notes_);
  remote::AwsSession working(remote::AwsAccount::from_environment(), notes_);
  std::this_thread::sleep_for(std::chrono::seconds(7));
  write_file(home_ / "keys", "");
  EXPECT_THAT(failing.sign("http://host/"), Contains("x-amz-security-token: HUSH-1"));
  EXPECT_THAT(notes_.all(), ElementsAre(HasSubstr("going on with keys that expire soon")));
  issue("HUSH-2");
  EXPECT_THAT(working.sign("http://host/"), Contains("x-amz-security-token: HUSH-2"));
}

TEST_F(KeysFromAProcess, AreTakenThoughItLeavesAnAgentRunning) {
  issue("HUSH-1");
  use("cat ~/keys && (while test -e ~/keys; do sleep 0.1; done 2>&- &)");
  EXPECT_EQ(remote::AwsSession(remote::AwsAccount::from_environment(), notes_).account.keys.token,
            "HUSH-1");
}

TEST_F(KeysFromAProcess, ThatFailsAreRefusedWithoutItsSecrets) {
  serve();
  for (const auto& [command, cause] : {std::pair{"echo HUSH && exit 3", "failed with status 3"},
                                       {"echo HUSH", "did not print JSON"},
                                       {"kill $$", "was killed"},
                                       {"exec yes HUSH", "1 MiB of output"}}) {
    use(command);
    EXPECT_THAT(
        failure_at("s3://bucket/a"),
        AllOf(HasSubstr("`credential_process` of the AWS profile 'default'"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace forebay::test
