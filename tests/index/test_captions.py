"""The user's own captions, in tags or in marks, are found by any of their words and forms."""

from dataclasses import replace

import pytest
from samples import picture, save_photo, save_video
from tagging import listed, xmp

CAPTIONS = [
    "Grandma is running with their kite past the old lighthouse",
    "Zwei Hunde schlafen am Leuchtturm",
    "학교 앞의 고양이",
    "공원에서 눈을 먹는 아이",
    "我们的狗在海边",
    "Щенки на даче",
    "babies in a car",
]
FOUND = [
    ("lighthouse", 0),
    ("runs", 0),
    ("photos of kites", 0),
    ("Hund", 1),
    ("Leuchttürme", 1),
    ("학교에서", 2),
    ("고양이가", 2),
    ("공원", 3),
    ("눈", 3),
    ("海边的狗", 4),
    ("дача", 5),
    ("a baby", 6),
]
NOT_FOUND = ["the", "with their tractor", "is in the", "carpet", "cares", "눈사람", "我们的猫"]


def caption_hits(index, query):
    return [hit for hit in index.search(query) if hit.found_by == "caption"]


@pytest.mark.parametrize("kept_in", ["tags", "marks"])
def test_a_caption_is_found_by_any_telling_word_in_any_form(unsure, tmp_path, kept_in):
    for number, caption in enumerate(CAPTIONS):
        photo = save_photo(tmp_path / f"album/{number}.jpg", number)
        if kept_in == "tags":
            photo.with_suffix(".xmp").write_bytes(xmp(listed("dc:description", caption)))
    unsure.add(tmp_path / "album")
    if kept_in == "marks":
        for hit in unsure.browse():
            unsure.marks.put(hit, CAPTIONS[int(hit.path.stem)])

    for query, number in FOUND:
        hits = caption_hits(unsure, query)
        assert [hit.words for hit in hits] == [CAPTIONS[number]], query
        assert hits[0].confident, query
    for query in NOT_FOUND:
        assert caption_hits(unsure, query) == [], query

    (partial,) = caption_hits(unsure, "a lighthouse in a storm at night")
    assert partial.path.name == "0.jpg"
    assert not partial.confident
    assert len(caption_hits(unsure, '"old lighthouse"')) == 1
    assert caption_hits(unsure, '"lighthouse old"') == []


def test_what_a_mark_says_about_other_queries(unsure, photos):
    save_video(photos / "film.mp4", [(picture(seed), 4) for seed in range(10, 13)])
    unsure.add(photos)
    right, wrong, *_ = unsure.browse(kind="photo")
    (film,) = unsure.browse(kind="video")
    unsure.marks.put(right, "a dog")
    unsure.marks.put(wrong, "dogs at play", relevant=False)
    unsure.marks.put(replace(film, start=5.0, end=7.0), "blowing out the candles")

    assert [hit.path for hit in caption_hits(unsure, "dogs")] == [right.path]
    assert caption_hits(unsure, "hot dog stand") == []
    (moment,) = caption_hits(unsure, "candle")
    assert moment.start == 5.0
    assert moment.end == 7.0

    unsure.marks.remove(right.content_id, "a dog")
    assert caption_hits(unsure, "dogs") == []
