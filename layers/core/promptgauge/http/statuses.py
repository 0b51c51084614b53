"""The HTTP status and headers of each error."""

from promptgauge.model import errors
from promptgauge.model.errors import PromptgaugeError

_STATUSES: dict[type[PromptgaugeError], int] = {
    errors.InvalidInput: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.SetupError: 424,
    errors.TooManyRequests: 429,
    errors.CallFailed: 502,
    errors.StorageError: 503,
}


def status_of(error: PromptgaugeError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def headers_of(error: PromptgaugeError) -> dict[str, str]:
    if isinstance(error, errors.TooManyRequests):
        return {"Retry-After": str(error.retry_after_s)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, errors.Unauthorized) else {}
