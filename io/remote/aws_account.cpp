#include "io/remote/aws_account.hpp"

#include <fmt/core.h>

#include <map>

#include "base/posix.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/aws_profile.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

constexpr std::string_view kHostLetters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool is_set_to_yes(const char* variable) {
  return is_one_of(lower_case(first_env_variable({variable})), {"1", "yes", "true"});
}

AwsKeys checked(AwsKeys keys, const std::string& origin) {
  if (keys.id.empty() != keys.secret.empty()) {
    throw OptionError(fmt::format(
        "{} has only half of a key; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", origin));
  }
  if (keys.are_printable()) return keys;
  throw OptionError(
      fmt::format("{} has a key or token with a control character; copy it again", origin));
}

AwsKeys keys_in(const AwsProfile& profile) {
  return checked({profile.get("aws_access_key_id"), profile.get("aws_secret_access_key"),
                  profile.get("aws_session_token")},
                 profile.title());
}

// In the order of AWS's own tools. Sources that take a protocol are left to its command.
void choose_keys(AwsAccount& account, const AwsProfile& profile) {
  if (is_set_to_yes("AWS_NO_SIGN_REQUEST")) return;
  account.keys_from = "the environment";
  account.keys = checked(
      {first_env_variable({"AWS_ACCESS_KEY_ID"}), first_env_variable({"AWS_SECRET_ACCESS_KEY"}),
       first_env_variable({"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"})},
      account.keys_from);
  if (!account.keys.id.empty()) return;

  const auto has = [&](const char* name) { return !profile.get(name).empty(); };
  const auto use = [&](KeyFetcher fetcher, std::string origin) {
    account.fetch_keys = std::move(fetcher);
    account.keys_from = std::move(origin);
  };
  const auto use_saved_keys = [&] {
    account.keys = keys_in(profile);
    // Tools that renew such keys write them to the files.
    use([location = profile.location()] { return keys_in(AwsProfile(location)); }, profile.title());
  };
  if (has("role_arn") || has("sso_account_id")) return use(keys_by_aws_cli(), profile.title());
  if (!first_env_variable({"AWS_WEB_IDENTITY_TOKEN_FILE"}).empty())
    return use(keys_by_aws_cli(), "the web identity");
  if (profile.has_saved_keys()) return use_saved_keys();
  if (has("login_session")) return use(keys_by_aws_cli(), profile.title());
  if (has("credential_process")) {
    return use(keys_by_process(profile.get("credential_process")),
               "the `credential_process` of " + profile.title());
  }
  if (!keys_in(profile).id.empty()) return use_saved_keys();
  if (!first_env_variable(
           {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"})
           .empty())
    return use(keys_by_aws_cli(), "the container's role");
  if (!is_set_to_yes("AWS_EC2_METADATA_DISABLED"))
    account.fetch_instance_keys = keys_by_aws_cli(Command::Errors::hidden);
}

bool choose_payer() {
  const std::string payer = first_env_variable({"AWS_REQUEST_PAYER"});
  if (payer.empty() || lower_case(payer) == "requester") return !payer.empty();
  throw OptionError(
      fmt::format("AWS_REQUEST_PAYER is {}; set it to requester, or unset it", quote(payer)));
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
  const AwsProfile profile(AwsProfile::Location::from_environment());
  AwsAccount account;
  choose_keys(account, profile);
  account.pays_for_requests = choose_payer();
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
  if (pays_for_requests) fields["x-amz-request-payer"] = "requester";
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
