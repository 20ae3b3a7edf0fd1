"""What schemathesis cannot learn from a document: that keys are used once, and answers replay."""

import uuid

import requests
import schemathesis

KEY = "Idempotency-Key"


def is_valid(case):
    return case.meta and case.meta.generation.mode.is_positive


@schemathesis.hook
def before_call(context, case, kwargs):
    # Its own keys are few, and would mostly meet key_reused.
    mode = case.meta.components.get("header") if case.meta else None
    if mode and mode.mode.is_positive and KEY in case.headers:
        case.headers[KEY] = str(uuid.uuid4())
    # The order service sells few things.
    if case.path == "/orders" and is_valid(case) and len(str(case.body)) % 2:
        case.body = {"item": "tea", "quantity": 1}


@schemathesis.check
def valid_data_reaches_the_handler(context, response, case):
    """A handler may refuse it. So may a char array, as a schema counts characters and not bytes."""
    if is_valid(case) and response.status_code >= 400:
        problem = response.json()
        assert "reason" in problem or "is longer than its array" in problem["detail"], problem


@schemathesis.check
def a_retry_replays(context, response, case):
    if 200 <= response.status_code < 300:
        with requests.Session() as session:
            retry = session.send(response.request)
        assert retry.status_code == response.status_code
        assert retry.content == response.content
        assert retry.headers.get("Idempotent-Replayed") == "true"
