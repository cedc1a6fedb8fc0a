"""Signature Version 4 for S3, written apart from the engine's so that each checks the other."""

import hashlib
import hmac
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlsplit

ALGORITHM = "AWS4-HMAC-SHA256"
UNSIGNED = "UNSIGNED-PAYLOAD"


@dataclass(frozen=True)
class Signer:
    key_id: str
    secret: str
    region: str = "us-east-1"

    def scope(self, date: str) -> str:
        return f"{date[:8]}/{self.region}/s3/aws4_request"

    def signature(self, method: str, target: str, headers: dict[str, str], date: str) -> str:
        """`headers` are those to sign, in lower case."""
        path, _, query = target.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        escaped = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in pairs)
        request = [
            method,
            quote(unquote(path)),
            "&".join(f"{name}={value}" for name, value in escaped),
            *(f"{name}:{headers[name]}" for name in sorted(headers)),
            "",
            ";".join(sorted(headers)),
            headers.get("x-amz-content-sha256", UNSIGNED),
        ]
        digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
        key = f"AWS4{self.secret}".encode()
        for part in self.scope(date).split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        text = "\n".join([ALGORITHM, date, self.scope(date), digest])
        return hmac.digest(key, text.encode(), "sha256").hex()

    def authorization(self, method: str, target: str, headers: dict[str, str]) -> str:
        date = headers["x-amz-date"]
        return (
            f"{ALGORITHM} Credential={self.key_id}/{self.scope(date)}, "
            f"SignedHeaders={';'.join(sorted(headers))}, "
            f"Signature={self.signature(method, target, headers, date)}"
        )

    def headers(self, method: str, host: str, target: str) -> dict[str, str]:
        signed = {"host": host, "x-amz-content-sha256": UNSIGNED, "x-amz-date": now()}
        return signed | {"authorization": self.authorization(method, target, signed)}

    def presigned(self, url: str) -> str:
        """For a GET, within an hour."""
        date = now()
        credential = quote(f"{self.key_id}/{self.scope(date)}", safe="")
        query = (
            f"X-Amz-Algorithm={ALGORITHM}&X-Amz-Credential={credential}&X-Amz-Date={date}"
            "&X-Amz-Expires=3600&X-Amz-SignedHeaders=host"
        )
        parts = urlsplit(url)
        signature = self.signature("GET", f"{parts.path}?{query}", {"host": parts.netloc}, date)
        return f"{url}?{query}&X-Amz-Signature={signature}"


def now() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
