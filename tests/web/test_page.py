"""The page in Chromium, against `crossview serve`."""

import base64
import shutil

import opentimelineio as otio
import pytest
from playwright.sync_api import expect
from samples import read_lines

from crossview.data.world import PHOTO_SCENES

ODD_NAME = "海边 #1+50% <b>.mp4"

expect.set_options(timeout=60_000)


def search(page, words):
    with page.expect_response(lambda response: "/api/search" in response.url):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def first_time_played(page, tile):
    """The video's own clock when it began to play."""
    page.evaluate("""() => { window.began = new Promise((resolve) =>
        addEventListener("playing", (event) => resolve(event.target.currentTime), { capture: true, once: true })); }""")
    tile.click()
    return page.evaluate(
        "Promise.race([window.began, new Promise((resolve) => setTimeout(resolve, 30000))])"
    )


def test_search_in_korean_and_play_from_the_moment(page, library, serve):
    page.goto(f"{serve().base_url}/?kind=video")
    search(page, "흰 바탕에 빨간 고리")
    hit, tile = (
        library.search("흰 바탕에 빨간 고리", kind="video")[0],
        page.locator(".tile .open").first,
    )
    expect(tile).to_have_attribute("aria-label", f"{ODD_NAME}, video at 0:{int(hit.start)}")
    assert hit.start == pytest.approx(12, abs=0.6)
    assert first_time_played(page, tile) == pytest.approx(hit.start, abs=0.3)
    expect(page.locator("#viewer-name")).to_have_text(ODD_NAME)
    expect(page.locator(".track .level")).to_have_count(3)

    with page.expect_download() as clip:
        page.get_by_role("button", name="Save clip").click()
    assert clip.value.suggested_filename.endswith("12-16s.mp4")
    page.get_by_role("button", name="Choose for export").click()
    page.keyboard.press("Escape")
    with page.expect_download() as exported:
        page.get_by_role("button", name="OpenTimelineIO").click()
    assert [
        clip.name
        for clip in otio.adapters.read_from_string(exported.value.path().read_text()).find_clips()
    ] == [ODD_NAME]

    search(
        page, "회색 바탕에 파란 세모"
    )  # in a video that has to be converted, 40 s in: 10 s into its second piece
    assert first_time_played(page, tile) == pytest.approx(10, abs=0.8)
    expect(page.locator("#strip .last")).to_contain_text("0:4")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("흰 바탕에 빨간 고리")
    expect(page.locator("#viewer")).to_be_hidden()


def test_nothing_is_searched_in_the_middle_of_composing(page, library, serve):
    page.goto(str(serve().base_url))
    page.get_by_role("searchbox").focus()
    asked, input_method = [], page.context.new_cdp_session(page)
    page.on("request", lambda sent: "q=" in sent.url and asked.append(sent.url))
    for partial in ("ㅍ", "파"):
        input_method.send(
            "Input.imeSetComposition", {"text": partial, "selectionStart": 1, "selectionEnd": 1}
        )
        page.wait_for_timeout(600)
    assert asked == []
    input_method.send("Input.insertText", {"text": "파란"})
    expect(page).to_have_title("파란 – crossview")


def test_add_a_folder_browse_and_search_by_picture(page, taught, media, serve, run):
    run("use", taught.folder)
    (media / "broken.jpg").write_text("x")
    page.goto(str(serve().base_url))
    page.get_by_role("button", name="Add a folder").click()
    page.get_by_label("Folder to add").fill(str(media))
    page.get_by_role("button", name="Add folder").click()
    expect(page.locator("#library-summary")).to_contain_text("73 photos and 2 videos")
    expect(page.locator("#failures")).to_contain_text("not a picture")

    page.get_by_role("link", name="Photos").click()
    expect(page.locator(".tile").first).to_be_visible()
    page.locator("#results-state").scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(75)

    page.evaluate(
        """(encoded) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "a.png"));
            dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        base64.b64encode((media / "00007.png").read_bytes()).decode(),
    )
    first = page.locator(".tile .open").first
    expect(first).to_have_attribute("aria-label", "00007.png")

    first.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    second = page.locator("#viewer-name").inner_text()
    page.get_by_role("button", name="More like this").click()
    expect(first).to_have_attribute("title", str(media / second))

    shutil.move(media, media.with_name("unplugged"))
    page.reload()
    first.click()
    expect(page.locator("#stage")).to_contain_text(
        f"{media / second} is offline. {media} is missing"
    )


def test_mark_train_adopt_and_go_back(page, library, serve, tmp_path):
    (tmp_path / "quick.toml").write_text(
        "learning_rate = 0.01\nsteps = 150\nanchor = 0.1\ntext_depth = 1\nholdout = 0.3"
    )
    client = serve("--train-config", tmp_path / "quick.toml")
    page.goto(f"{client.base_url}/?kind=photo")
    search(page, "rot")
    tiles = page.locator(".tile:visible .open")
    fifth = tiles.nth(4).get_attribute("title")
    tiles.nth(4).click()
    page.get_by_role("button", name="Right").click()
    expect(page.get_by_role("button", name="Right").last).to_have_attribute("aria-pressed", "true")
    expect(tiles.first).to_have_attribute("title", fifth)  # already, behind the viewer
    page.get_by_label("Caption").fill("<i>mine</i>")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("saved")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Teach").click()
    expect(page.locator("#training-message")).to_contain_text("Mark 17 more files")
    expect(page.get_by_role("button", name="Train on my marks")).to_be_disabled()
    expect(page.locator("#marks")).to_contain_text("<i>mine</i>")
    page.get_by_role("button", name="Remove").last.click()
    expect(page.locator("#marks-title")).to_have_text("1 mark")

    german = {
        "red": "rot",
        "green": "grün",
        "blue": "blau",
        "yellow": "gelb",
        "purple": "lila",
        "orange": "apfelsine",
    }
    grounds = {"black": "schwarz", "grey": "grau", "white": "weiß"}
    for hit in library.browse(100, kind="photo"):
        if hit.path.suffix == ".png":
            shown = PHOTO_SCENES[int(hit.path.stem)]
            library.marks.put(hit, f"{german[shown.colour[0]]} {grounds[shown.ground[0]]}")
            library.marks.put(
                hit, "gelb weiß" if shown.colour[0] != "yellow" else "rot grau", relevant=False
            )
    before = library.status().model
    page.reload()
    page.get_by_role("button", name="Train on my marks").click()
    expect(page.frame_locator("iframe").locator("h1")).to_contain_text("better", timeout=180_000)
    assert "wrong" in read_lines(library.folder / "trained/metrics.jsonl")[0]
    page.get_by_role("button", name="Use this model").click()
    expect(page.get_by_role("button", name="Go back")).to_be_visible()
    assert library.status().model != before
    library.marks.file.unlink()  # so that only the model can know
    unmarked = client.get("/api/search", params={"q": "blau schwarz", "kind": "photo"}).json()[
        "hits"
    ][0]
    assert PHOTO_SCENES[int(unmarked["name"][:5])].colour[0] == "blue"

    page.get_by_role("button", name="Go back").click()
    expect(page.locator("#toast")).to_contain_text("changed back")
    assert library.status().model == before

    page.goto(f"{client.base_url}/docs")
    expect(page.get_by_text("GET /api/search")).to_be_visible()
