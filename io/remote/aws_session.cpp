#include "io/remote/aws_session.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay::remote {
namespace {

// By then, AWS's own tools have dropped the keys from their caches.
constexpr std::time_t kRenewalLeadSeconds = 300;

}  // namespace

AwsSession::AwsSession(AwsAccount stated, Notes& notes)
    : account(std::move(stated)), notes_(notes) {
  if (account.keys.id.empty() && account.fetch_keys) renew();
}

std::vector<std::string> AwsSession::sign(const std::string& url) {
  try {
    if (renewal_time_ && std::time(nullptr) >= *renewal_time_) renew();
  } catch (const Error& error) {
    notes_.warn(fmt::format("going on with keys that expire soon, since {}", error.what()));
  }
  return account.sign(url, std::time(nullptr));
}

bool AwsSession::recover_from(const Get& get, const Reply& reply) {
  const bool says_expired = is_one_of(reply.error_code, {"ExpiredToken", "TokenRefreshRequired"});
  if (!says_expired && reply.status != 401 && reply.status != 403) return false;
  if (!account.fetch_keys) return !get.may_be_refused && take_instance_role();
  // All requests under way are refused together, and one renewal serves them.
  if (reply.asked_at < tried_at_) {
    if (!failure_.empty()) throw Error(failure_);
    return true;
  }
  // Some servers just forget keys that have expired.
  const bool is_due =
      account.keys.expiry && *account.keys.expiry - std::time(nullptr) < kRenewalLeadSeconds;
  if (says_expired || is_due) renew();
  return says_expired || is_due;
}

void AwsSession::renew() {
  failure_.clear();
  try {
    account.keys = account.fetch_keys();
  } catch (const Error& error) {
    failure_ = fmt::format("there are no new keys from {}: {}", account.keys_from, error.what());
  }
  tried_at_ = Clock::now();
  // If it failed or gave the same keys, the tries come at halving intervals.
  const std::time_t left = account.keys.expiry.value_or(0) - std::time(nullptr);
  renewal_time_.reset();
  if (left > 1) renewal_time_ = *account.keys.expiry - std::min(kRenewalLeadSeconds, left / 2);
  if (!failure_.empty()) throw Error(failure_);
}

// Only after a refusal: looking for a role takes seconds, and a role may lack the right to read
// what anyone can.
bool AwsSession::take_instance_role() {
  account.fetch_keys = std::exchange(account.fetch_instance_keys, nullptr);
  if (!account.fetch_keys) return false;
  account.keys_from = "this machine's role";
  try {
    renew();
  } catch (const Error&) {
    account.fetch_keys = nullptr;
    return false;  // The refusal is reported, with the ways to give keys.
  }
  notes_.note("anonymous access was refused, so the keys of this machine's role are used");
  return true;
}

}  // namespace forebay::remote
