"""The viewer shows what was written about a photo, as text."""

from playwright.sync_api import expect
from samples import save_photo
from tagging import listed, xmp

expect.set_options(timeout=60_000)


def test_the_viewer_shows_tags_and_no_more_of_a_date_than_is_known(page, library, media, serve):
    save_photo(media / "print.jpg", 20)
    texts = listed("dc:description", "&lt;img src=x&gt; ferry") + listed("dc:subject", "Oma")
    (media / "print.xmp").write_bytes(xmp(texts, 'photoshop:DateCreated="1974"'))
    save_photo(media / "undated.jpg", 21)
    library.add()

    address = str(serve().base_url)
    page.goto(f"{address}/?before=1980-01-01")
    expect(page.get_by_role("heading", name="1974", exact=True)).to_be_visible()
    page.get_by_role("button", name="print.jpg").click()
    expect(page.locator("#viewer-facts dt:text-is('Caption') + dd")).to_have_text(
        "<img src=x> ferry"
    )
    expect(page.locator("#viewer-facts dt:text-is('Taken') + dd")).to_have_text("1974")

    page.goto(address)
    page.get_by_role("button", name="undated.jpg").click()
    expect(page.locator("#viewer-facts dt").first).to_have_text("Modified")
