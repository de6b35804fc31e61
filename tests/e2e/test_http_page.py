"""The daemon's status page, in a browser."""

from http_api import Api, await_end, completion, start_batch

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> &amp; </td>"


def sign_in(browser, token):
    browser.type("#token", token)
    browser.click("#sign-in button")


def test_the_page_shows_each_reader_their_own_jobs_as_text(cluster, sheaf, browser):
    api = Api(cluster, "--workers", 1, "--threads", 1)
    ada = api.client("ada")
    batch = await_end(ada, start_batch(ada, [completion("a")], metadata={"name": MARKUP}))

    browser.open(api.url + "/")
    assert browser.texts("td") == []
    sign_in(browser, api.token("ada"))
    browser.await_text("#caller", "ada")
    cells = [batch.sheaf["job"][:8], f"{batch.id} {MARKUP}", "ada", "tiny", "complete", "1 of 1"]
    assert browser.texts("#jobs td")[:6] == cells
    assert browser.evaluate("document.querySelectorAll('img, body script').length") == 0
    assert len(browser.texts("#workers tbody tr")) == 1
    assert "tokens a second" in browser.texts("dt")

    browser.click("#sign-out")
    assert batch.id not in browser.evaluate("document.body.textContent")
    sign_in(browser, api.token("bob"))
    browser.await_text("#jobs-note", "no jobs")
    assert browser.problems == []
    assert {url.removeprefix(api.url) for url in browser.requests} == {
        "/",
        "/page.css",
        "/page.js",
        "/status",
    }

    # The policy would stop markup even if the script let some in.
    inject = f"try {{ document.body.innerHTML = {MARKUP!r} }} catch (error) {{ error.name }}"
    assert browser.evaluate(inject) == "TypeError"

    sheaf("token", "--revoke", "bob", "--state", api.state)
    browser.open(api.url + "/")
    browser.await_text("#notice", "revoked")
    assert not any(token in api.process.log() for token in api.tokens.values())
