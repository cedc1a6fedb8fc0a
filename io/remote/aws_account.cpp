#include "io/remote/aws_account.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "base/posix.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

constexpr std::string_view kHostLetters = "abcdefghijklmnopqrstuvwxyz0123456789-";

// INI libraries drop the indentation that AWS nests settings by. A nested setting has a name like
// "s3.endpoint_url".
using IniSection = std::map<std::string, std::string>;
using IniSections = std::map<std::string, IniSection>;

// Empty if there is no such file.
std::string read_profile_file(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return "";
  std::string text;
  std::array<char, kPageBytes> page{};
  for (ssize_t count = 0; file && (count = ::read(file.get(), page.data(), page.size())) >= 0;) {
    if (count == 0) return text;
    text.append(page.data(), count);
  }
  throw OptionError(
      fmt::format("{}: cannot read it: {}; check its permissions", path, errno_text()));
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; (at = line.find_first_of("#;", at)) != std::string_view::npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

IniSections read_ini(const std::string& path) {
  const std::string content = read_profile_file(path);
  std::string_view text = content;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  IniSections sections;
  IniSection* section = nullptr;
  std::string parent;  // "s3." while reading the settings indented under "s3 =".
  std::size_t parent_indent = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = without_comment(take_until(text, '\n'));
    const std::size_t indent = whole.find_first_not_of(" \t");
    std::string_view line = trimmed(whole);
    if (line.empty()) continue;
    if (line.starts_with('[') && line.find(']') != std::string_view::npos) {
      std::string_view title = trimmed(take_until(line, ']').substr(1));
      std::string name(take_until(title, ' '));
      if (!title.empty()) name.append(" ").append(trimmed(title, " \t\"'"));
      section = &sections[name];
      parent.clear();
      continue;
    }
    const std::size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == std::string_view::npos) {
      // The line is not shown, as it may be a key.
      throw OptionError(fmt::format(
          "{}: line {} is not a [section], or a `name = value` in one; mend it, and save as UTF-8",
          path, number));
    }
    const std::string name = lower_case(trimmed(line.substr(0, equals)));
    const std::string_view value = trimmed(line.substr(equals + 1));
    if (indent <= parent_indent) parent.clear();
    (*section)[parent + name] = value;
    if (parent.empty() && value.empty()) {
      parent = name + '.';
      parent_indent = indent;
    }
  }
  return sections;
}

// The chosen profile, from both files.
class AwsProfile {
 public:
  AwsProfile() : name_(first_env_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"})) {
    const auto path_in = [](const char* variable, const char* otherwise) {
      const std::string path = first_env_variable({variable});
      return with_home(path.empty() ? otherwise : path);
    };
    const std::string config_path = path_in("AWS_CONFIG_FILE", "~/.aws/config");
    const std::string keys_path = path_in("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    IniSections config = read_ini(config_path);
    IniSections credentials = read_ini(keys_path);
    if (name_.empty()) name_ = "default";
    if (name_ != "default" && !credentials.contains(name_) &&
        !config.contains("profile " + name_)) {
      throw OptionError(fmt::format("there is no AWS profile {} in {} or {}; check AWS_PROFILE",
                                    quote(name_), keys_path, config_path));
    }
    settings_ = credentials[name_];
    // A token in the config file must not be paired with a key from the credentials file.
    if (settings_.contains("aws_access_key_id")) settings_.try_emplace("aws_session_token");
    settings_.merge(config["profile " + name_]);
    if (name_ == "default") settings_.merge(config["default"]);
    settings_.merge(config["services " + get("services")]);
  }

  [[nodiscard]] std::string title() const { return "the AWS profile " + quote(name_); }
  // Empty if it is not set.
  [[nodiscard]] std::string get(const std::string& name) const {
    const auto found = settings_.find(name);
    return found == settings_.end() ? "" : found->second;
  }

  [[nodiscard]] AwsAccount::Keys keys() const {
    AwsAccount::Keys keys{get("aws_access_key_id"), get("aws_secret_access_key"),
                          get("aws_session_token")};
    for (const std::string name :
         {"role_arn", "sso_session", "sso_start_url", "login_session", "credential_process"}) {
      // With `role_arn`, the profile's keys serve only to assume the role.
      if (get(name).empty() || (name != "role_arn" && !keys.id.empty())) continue;
      throw OptionError(fmt::format(
          "{} gets its keys by `{}`, which Forebay does not do; first run: eval \"$(aws configure "
          "export-credentials --profile {} --format env)\"",
          title(), name, shell_word(name_)));
    }
    return keys;
  }

 private:
  std::string name_;
  IniSection settings_;
};

void choose_keys(AwsAccount& account, const AwsProfile& profile) {
  const std::string anonymous = lower_case(first_env_variable({"AWS_NO_SIGN_REQUEST"}));
  if (is_one_of(anonymous, {"1", "yes", "true"})) return;
  AwsAccount::Keys& keys = account.keys;
  keys = {first_env_variable({"AWS_ACCESS_KEY_ID"}), first_env_variable({"AWS_SECRET_ACCESS_KEY"}),
          first_env_variable({"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"})};
  account.keys_from = "the environment";
  if (keys.id.empty() && keys.secret.empty()) {
    keys = profile.keys();
    account.keys_from = profile.title();
  }
  if (keys.id.empty() != keys.secret.empty()) {
    throw OptionError(
        fmt::format("{} has only half of a key; set both AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY",
                    account.keys_from));
  }
  if (const std::string sent = keys.id + keys.token; printable(sent) != sent) {
    throw OptionError(fmt::format("{} has a key or token with a control character; copy it again",
                                  account.keys_from));
  }
}

std::string choose_endpoint(const AwsProfile& profile) {
  std::string endpoint = first_env_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (endpoint.empty()) endpoint = profile.get("s3.endpoint_url");
  if (endpoint.empty()) endpoint = profile.get("endpoint_url");
  if (endpoint.empty()) return "";
  if (endpoint.starts_with("http://") || endpoint.starts_with("https://")) {
    const Url url = Url::parse(endpoint);
    if (!url.host.empty() && url.login.empty() && url.query.empty())
      return std::string(trimmed(url.without_secrets(), "/"));
  }
  throw OptionError(
      "the S3 endpoint is malformed; set AWS_ENDPOINT_URL, or the profile's endpoint_url, to a URL "
      "like https://host:port, with no password or query");
}

// Sorts the parameters by name, and gives each an equals sign.
std::string canonical_query(std::string_view query) {
  std::multimap<std::string_view, std::string_view> parameters;
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    parameters.emplace(name, value);
  }
  std::string canonical;
  for (const auto& [name, value] : parameters)
    canonical += fmt::format("{}{}={}", canonical.empty() ? "" : "&", name, value);
  return canonical;
}

}  // namespace

bool is_region_name(std::string_view text) {
  return !text.empty() && text.size() < 64 && percent_encoded(text) == text &&
         text.find('.') == std::string_view::npos;
}

AwsAccount AwsAccount::from_environment() {
  const AwsProfile profile;
  AwsAccount account;
  choose_keys(account, profile);
  std::string region = first_env_variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = profile.get("region");
  if (!region.empty()) account.region = region;
  if (!is_region_name(account.region)) {
    throw OptionError(
        fmt::format("{} is no region; set AWS_REGION to one like us-east-1", quote(region)));
  }
  account.endpoint = choose_endpoint(profile);
  account.addressing_style = profile.get("s3.addressing_style");
  account.http = HttpSettings::from_environment(profile.get("max_attempts"),
                                                with_home(profile.get("ca_bundle")));
  return account;
}

std::string AwsAccount::url_of(std::string_view bucket, std::string_view key) const {
  const char* const domain = region.starts_with("cn-")     ? "amazonaws.com.cn"
                             : region.starts_with("eusc-") ? "amazonaws.eu"
                                                           : "amazonaws.com";
  Url url =
      Url::parse(endpoint.empty() ? fmt::format("https://s3.{}.{}", region, domain) : endpoint);
  // A certificate's wildcard covers no bucket with a dot.
  const bool is_in_host =
      bucket.find_first_not_of(kHostLetters) == std::string_view::npos &&
      (endpoint.empty() ? addressing_style != "path" : addressing_style == "virtual");
  is_in_host ? url.host.insert(0, std::string(bucket) + '.')
             : url.path.append('/' + percent_encoded(bucket));
  if (is_in_host || !key.empty()) url.path += '/' + percent_encoded(key, "/");
  return url.without_secrets();
}

// libcurl can sign too, but its rules for paths and queries change from version to version.
std::vector<std::string> AwsAccount::sign(const std::string& url, std::time_t now) const {
  if (keys.id.empty()) return {};
  const std::string time = format_utc(now, "%Y%m%dT%H%M%SZ");
  const std::string day = time.substr(0, 8);
  const std::string no_payload = hex_encoded(sha256(""));

  const Url parts = Url::parse(url);
  std::map<std::string, std::string> fields{
      {"host", parts.host}, {"x-amz-content-sha256", no_payload}, {"x-amz-date", time}};
  if (!keys.token.empty()) fields["x-amz-security-token"] = keys.token;
  std::vector<std::string> headers;
  std::string names;
  std::string request = fmt::format("GET\n{}\n{}\n", parts.path, canonical_query(parts.query));
  for (const auto& [name, value] : fields) {
    headers.push_back(fmt::format("{}: {}", name, value));
    names += (names.empty() ? "" : ";") + name;
    request += fmt::format("{}:{}\n", name, value);
  }
  request += fmt::format("\n{}\n{}", names, no_payload);

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  std::string key = "AWS4" + keys.secret;
  for (std::string_view rest = scope; !rest.empty();) key = hmac_sha256(key, take_until(rest, '/'));
  const std::string signature = hex_encoded(hmac_sha256(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, hex_encoded(sha256(request)))));
  headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id,
      scope, names, signature));
  return headers;
}

}  // namespace forebay::remote
