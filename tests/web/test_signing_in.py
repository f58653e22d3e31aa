import re

import pytest
from werkzeug.exceptions import TooManyRequests

from judgeops import size_limits
from judgeops.access import OPERATOR
from judgeops.accounts.people import change_person, invite
from tests.support.web import app_of, client, csrf_token, token


def link_in(page):
    return re.search(r"/join/\w+", page.text)[0]


def test_opening_a_link_signs_in_once_and_a_preview_does_not_use_it_up(workspace):
    path = invite(workspace, OPERATOR, "rater-1", "rater").path
    preview = app_of(workspace).test_client(use_cookies=False)
    assert preview.get(path, follow_redirects=True).request.path == "/sign-in"
    person, late = client(workspace, None), client(workspace, None)
    late.get(path)
    cookie = person.get(path).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert "rater-1" in person.get("/account").text
    assert late.get("/account").status_code == 302
    assert late.get(path).status_code == 403
    assert "Continue as rater-1" in person.get(path).text


def test_another_tabs_call_does_not_use_a_link_up_before_its_page_opens(workspace):
    person = client(workspace, None)
    person.get(invite(workspace, OPERATOR, "rater-1", "rater").path)
    waiting = person.post("/api/v1/rating/exchange", json={})
    assert (waiting.status_code, "Set-Cookie" in waiting.headers) == (401, False)
    assert "rater-1" in person.get("/account").text


def test_a_link_swaps_nobodys_account_unasked(workspace):
    person, path = client(workspace, "lead"), invite(workspace, OPERATOR, "other", "rater").path
    assert "Sign in as other?" in person.get(path).text
    assert person.get("/people").status_code == 200
    assert person.post(path).status_code == 303
    assert person.get("/people").status_code == 403


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/people", "/people"),
        ("//example.org", "/"),
        ("/%5Cexample.org", "/"),
        ("/%09/example.org", "/"),
        ("https://example.org", "/"),
    ],
)
def test_signing_in_leads_only_to_this_site(workspace, wanted, reached):
    path = invite(workspace, OPERATOR, "lead", "lead").path
    assert client(workspace, None).get(f"{path}?next={wanted}").location == reached


def test_a_second_device_signs_in_and_out_on_its_own(workspace):
    laptop, phone = client(workspace, "rater"), client(workspace, None)
    phone.get(link_in(laptop.post("/account/link", follow_redirects=True)))
    assert phone.get("/account").status_code == 200
    (cookie,) = phone._cookies.values()
    phone.post("/sign-out", data={"csrf_token": csrf_token(phone.get("/account").text)})
    phone.set_cookie(cookie.key, cookie.value)
    assert phone.get("/account").status_code == 302
    assert laptop.get("/account").status_code == 200


def test_a_lead_invites_and_disables_on_the_page(workspace):
    lead, rater = client(workspace, "lead"), client(workspace, None)
    rater.get(
        link_in(
            lead.post("/people", data={"person": "rater-2", "role": "rater"}, follow_redirects=True)
        )
    )
    assert rater.get("/account").status_code == 200
    lead.post("/people/change", data={"person": "rater-2", "disabled": "true"})
    assert rater.get("/account").status_code == 302


def test_a_change_of_role_holds_at_once(workspace):
    lead = client(workspace, "lead")
    change_person(workspace, OPERATOR, "lead", role="rater")
    assert lead.get("/people").status_code == 403


def test_a_token_from_the_page_works_until_it_is_revoked(workspace):
    developer, job = client(workspace, "developer"), client(workspace, None)
    page = developer.post(
        "/account/tokens", data={"person": "developer"}, follow_redirects=True
    ).text
    secret = re.search(r"jo_\w+", page)[0]
    headers = {"Authorization": f"Bearer {secret}"}
    assert job.get("/metrics", headers=headers).status_code == 200
    assert secret not in developer.get("/account").text
    developer.post(re.search(r'action="([^"]+/revoke)"', page)[1])
    assert job.get("/metrics", headers=headers).status_code == 401


def test_a_token_cannot_make_access_that_outlives_it(workspace):
    headers = {"Authorization": f"Bearer {token(workspace, 'lead')}"}
    for path in ("/account/link", "/account/tokens", "/people"):
        answer = client(workspace, None).post(path, headers=headers, data={"person": "lead"})
        assert answer.status_code == 403


def test_another_sessions_csrf_token_is_refused(workspace):
    lead, rater = client(workspace, "lead"), client(workspace, "rater")
    assert rater.post("/account/link").status_code == 303
    lead.environ_base["HTTP_X_CSRF_TOKEN"] = rater.environ_base["HTTP_X_CSRF_TOKEN"]
    assert lead.post("/people", data={"person": "x", "role": "lead"}).status_code == 403


@pytest.mark.parametrize("ending", ["signed out", "disabled"])
def test_a_csrf_token_that_worked_does_not_outlive_its_session(workspace, ending):
    rater = client(workspace, "rater")
    assert rater.post("/api/v1/rating/consent", json={}).status_code == 200
    (cookie,) = rater._cookies.values()
    if ending == "disabled":
        change_person(workspace, OPERATOR, "rater-1", disabled=True)
    else:
        rater.post("/sign-out")
        rater.set_cookie(cookie.key, cookie.value)
    assert rater.post("/api/v1/rating/consent", json={}).status_code == 401


def test_guessing_is_limited_and_locks_nobody_out(workspace):
    guesser = client(workspace, None)
    answers = [guesser.get(f"/join/jo_{guess}") for guess in range(21)]
    assert [each.status_code for each in answers] == [403] * 20 + [429]
    assert answers[-1].headers["Retry-After"] == "60"
    assert guesser.post("/join/jo_0").status_code == 429
    assert guesser.get("/metrics", headers={"Authorization": "Bearer x"}).status_code == 429
    assert client(workspace, "rater").get("/account").status_code == 200


def test_each_person_has_their_own_request_rate(workspace, monkeypatch):
    monkeypatch.setattr(size_limits, "REQUESTS_PER_MINUTE", 6)
    busy, other = client(workspace, "rater"), client(workspace, "lead")
    assert [busy.get("/account").status_code for _ in range(6)] == [200] * 5 + [429]
    assert other.get("/account").status_code == 200


def test_counting_requests_in_blocks_keeps_the_limit(workspace, monkeypatch):
    monkeypatch.setattr(size_limits, "REQUESTS_PER_MINUTE", 6000)
    guard = app_of(workspace).extensions["guard"]
    for _ in range(6000):
        guard._count_request("busy")
    for _ in range(2):
        with pytest.raises(TooManyRequests):
            guard._count_request("busy")
