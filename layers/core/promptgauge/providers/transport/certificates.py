"""Whose certificates are trusted: the system's, which hold a corporate proxy's, and the public ones in certifi."""

import ssl
import sys
from collections.abc import Mapping
from functools import lru_cache

from promptgauge.model.errors import SetupError


def trusted_certificates(env: Mapping[str, str]) -> ssl.SSLContext:
    """`SSL_CERT_FILE` and `SSL_CERT_DIR` replace both."""
    return _context(env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None)


@lru_cache(maxsize=8)
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError as problem:
            raise SetupError(f"Cannot read the certificates in SSL_CERT_FILE ({file}): {problem}") from None
    import certifi

    context: ssl.SSLContext
    if sys.platform in ("darwin", "win32"):
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:  # truststore finds the same files here, but would read them again for each connection
        context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
