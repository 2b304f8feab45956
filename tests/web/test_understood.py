"""The page and the HTTP API say which date was read in a query."""

from playwright.sync_api import expect
from samples import save_photo
from tagging import exif

expect.set_options(timeout=60_000)


def test_a_date_narrows_the_page_until_the_query_is_taken_as_typed(page, library, media, serve):
    save_photo(media / "old.jpg", 20, exif=exif("2019:07:14 10:00:00"))
    library.add()
    client = serve()
    understood = client.get("/api/understand", params={"q": "a ring in July 2019"}).json()
    assert understood["text"] == "a ring"
    assert understood["after"] == "2019-07-01T00:00:00"

    page.goto(f"{client.base_url}/?q=a ring in July 2019")
    expect(page.locator("#understood")).to_contain_text("a ring · 2019-07")
    expect(page.locator(".tile")).to_have_count(1)
    page.get_by_role("button", name="As typed").click()
    expect(page.locator("#understood")).to_be_hidden()
    expect(page.locator(".tile").nth(10)).to_be_visible()
