"""Why a request failed: for something in it, for something that passes, or for something that a person must mend."""

import contextlib

import anthropic

from runner.agents.claude.messages import ApiUnavailable, Obstacle, RequestRejected
from runner.agents.claude.secrets import without_secrets
from runner.records.text import one_line

WAIT_FOR_A_PERSON = 300.0
"""The seconds to wait after a fault in the credentials, the account or the model's name."""
_LONGEST_WAIT = 3600.0
"""The seconds to wait after the account's money has run out, and the most that a Retry-After is obeyed for."""
_LONGEST_SERVER_MESSAGE = 300

_STATUS_OF_AN_ERROR_IN_MID_STREAM = 200
_STATUSES_OF_A_BAD_REQUEST = (400, 413, 422)
_STATUS_OF_A_REQUEST_TOO_LARGE = 413
_STATUS_OF_A_RATE_LIMIT = 429
_LOWEST_STATUS_OF_A_SERVER_FAULT = 500
_OBSTACLES_BY_STATUS = {
    401: Obstacle.CREDENTIALS,
    402: Obstacle.FUNDS,
    403: Obstacle.CREDENTIALS,
    404: Obstacle.MODEL,
}
# These come as status 400 with no code, so only their words tell them from a bad request. Should the words change,
# the client still finds that the smallest request is refused too.
_WORDS_FOR_NO_FUNDS = ("api usage limits", "credit balance is too low")
_WORDS_FOR_RETENTION = "data retention"
_PASSING_AWS_ERRORS = ("ServiceQuotaExceededException", "ThrottlingException")
_LIBRARIES_OF_CREDENTIALS = ("botocore", "google")


def failure_of_status(error: anthropic.APIStatusError) -> ApiUnavailable | RequestRejected:
    """Tell from the server's error whether the request is worth sending again, and say why it failed."""
    status = error.status_code
    server_message = _server_message(error)
    if status == _STATUS_OF_AN_ERROR_IN_MID_STREAM:
        why = f"its answer broke off ({server_message})"
    else:
        why = f"the server answered {status} ({server_message})"
    obstacle = _obstacle(error, server_message)
    if obstacle is Obstacle.FUNDS:
        why = f"the account has reached a spend limit or is out of credit: {why}"
    passes = error.response.headers.get("x-amzn-errortype", "").startswith(_PASSING_AWS_ERRORS)
    if obstacle is None and status in _STATUSES_OF_A_BAD_REQUEST and not passes:
        mentions_length = any(words in server_message.lower() for words in ("too long", "context"))
        return RequestRejected(why, too_long=status == _STATUS_OF_A_REQUEST_TOO_LARGE or mentions_length)
    return ApiUnavailable(why, _seconds_before_retry(error, obstacle), obstacle)


def failure_of_account(rejection: RequestRejected) -> ApiUnavailable:
    """Return what it means that the smallest request was rejected, in which nothing can be wrong but its model."""
    why = str(rejection)
    if _WORDS_FOR_RETENTION in why.lower():
        why = f"the model needs data retention, which the account has turned off: {why}"
        return ApiUnavailable(why, WAIT_FOR_A_PERSON, Obstacle.RETENTION)
    return ApiUnavailable(why, WAIT_FOR_A_PERSON, Obstacle.MODEL if "model" in why.lower() else Obstacle.ACCOUNT)


def is_about_credentials(error: BaseException | None) -> bool:
    """Return whether the client failed to get its credentials, and so never sent the request."""
    if error is None:
        return False
    if isinstance(error, anthropic.CredentialsError | anthropic.WorkloadIdentityError):
        return True
    # The clients of Bedrock and Vertex have no type of their own for finding none.
    if type(error) is RuntimeError and str(error).startswith("Could not resolve"):
        return True
    library = type(error).__module__.partition(".")[0]
    # Bedrock's stream is decoded by the library that also finds its credentials.
    if library in _LIBRARIES_OF_CREDENTIALS and type(error).__module__ != "botocore.eventstream":
        return True
    return isinstance(error, anthropic.APIConnectionError) and is_about_credentials(error.__cause__)


def failure_of_credentials(error: Exception) -> ApiUnavailable:
    """Say that no credentials could be had. Only the error's type is given, since its words may quote a secret."""
    status = getattr(error, "status_code", None) or 0
    is_busy = status == _STATUS_OF_A_RATE_LIMIT or status >= _LOWEST_STATUS_OF_A_SERVER_FAULT
    if isinstance(error, anthropic.APIConnectionError) or is_busy or getattr(error, "retryable", False):
        return ApiUnavailable("the service that issues its credentials did not answer")
    why = "none were found" if type(error) is RuntimeError else f"loading them raised {type(error).__name__}"
    return ApiUnavailable(f"the client has no credentials ({why})", WAIT_FOR_A_PERSON, Obstacle.SETUP)


def _obstacle(error: anthropic.APIStatusError, server_message: str) -> Obstacle | None:
    if "spend_limit_reached" in (error.error_code or "") or error.type == "billing_error":
        return Obstacle.FUNDS
    if any(words in server_message.lower() for words in _WORDS_FOR_NO_FUNDS):
        return Obstacle.FUNDS
    return _OBSTACLES_BY_STATUS.get(error.status_code)


def _server_message(error: anthropic.APIStatusError) -> str:
    """Return the server's own words as one short line that the journal can store."""
    words = str(error.api_message or _message_of_a_cloud(error.body) or error.type or "no reason given")
    line = one_line(without_secrets(words, error.request.headers))[:_LONGEST_SERVER_MESSAGE].rstrip(".")
    return line.encode(errors="replace").decode()


def _message_of_a_cloud(body: object) -> object:
    """Return the message where the SDK does not look for it: AWS puts it at the top, and Google inside a list."""
    if isinstance(body, list) and body and isinstance(body[0], dict):
        body = body[0].get("error")
    if isinstance(body, dict):
        return body.get("message") or body.get("Message")
    return None


def _seconds_before_retry(error: anthropic.APIStatusError, obstacle: Obstacle | None) -> float:
    if obstacle is Obstacle.FUNDS:
        return _LONGEST_WAIT
    seconds = WAIT_FOR_A_PERSON if obstacle else 0.0
    with contextlib.suppress(ValueError):
        seconds = max(seconds, float(error.response.headers.get("retry-after", 0)))
    return min(seconds, _LONGEST_WAIT)
