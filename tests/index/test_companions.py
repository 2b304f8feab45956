"""A RAW file with its JPEG, and a Live Photo with its video, are one hit."""

import pytest
from samples import names, picture, save_photo, save_video
from tagging import exif, keywords_xmp
from untidy import save_dng

import crossview

SHOT = "2021:03:04 05:06:07"  # which is also the date of the tests' RAW files
LIVE = {"com.apple.quicktime.content.identifier": "0D1C2B3A-0000-4000-8000-000000000001"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "shots").mkdir()
    return tmp_path / "shots"


def save_raw(path, seed):
    return save_dng(path, picture(seed), preview=picture(seed, (720, 480)))


def test_each_shot_counts_once_in_the_index_and_in_classify(index, folder, tiny_model):
    stills = {
        "DSC_1.DNG": "DSC_1.JPG",
        "dsc_2.dng": "DSC_2.HEIC",
        "PXL_3.RAW-02.ORIGINAL.dng": "PXL_3.RAW-01.MP.COVER.jpg",
        "IMG_4_HEVC.MOV": "IMG_4.HEIC",
        "0A1B_3.mov": "0A1B.jpeg",
        "trip_3.mov": "trip_3.jpg",
        "IMG_5.JPG.mov": "IMG_5.JPG",
    }
    for seed, (companion, still) in enumerate(stills.items()):
        save_photo(folder / still, seed, exif=exif(SHOT).tobytes())
        if companion.lower().endswith(".dng"):
            save_raw(folder / companion, seed)
        else:
            save_video(folder / companion, [(picture(seed), 1)], tags=LIVE)
    # The camera has used this name twice.
    save_raw(folder / "DSC_9.DNG", 8)
    save_photo(folder / "DSC_9.JPG", 9, exif=exif("2024:01:01 10:00:00"))
    filmed = {"com.apple.quicktime.creationdate": "2019-08-13T16:20:05+0200"}
    save_video(folder / "DSC_9.MOV", [(picture(10), 1)], tags=LIVE | filmed)

    expected = sorted([*stills.values(), "DSC_9.DNG", "DSC_9.JPG", "DSC_9.MOV"])
    assert index.add([folder]).encoded == len(expected)
    assert names(index.browse()) == expected
    classification = crossview.classify(folder, ["red", "blue"], model=tiny_model)
    assert names(classification.predictions) == expected


def test_a_jpeg_takes_over_its_raw_files_marks_and_keywords(unsure, folder):
    save_raw(folder / "DSC_1.DNG", 1)
    (folder / "DSC_1.DNG.xmp").write_bytes(keywords_xmp("regatta"))
    unsure.add([folder])
    unsure.marks.put(unsure.browse()[0], "our boat")

    still = save_photo(folder / "DSC_1.JPG", 1, exif=exif(SHOT))
    unsure.add()
    (hit,) = unsure.search("our boat")
    assert hit.path == still
    assert hit.marked
    assert hit.keywords == ("regatta",)

    unsure.add([folder], exclude=["*.jpg"])
    assert names(unsure.browse()) == ["DSC_1.DNG"]


def test_a_raw_file_stands_in_for_a_broken_jpeg_at_once(index, folder):
    save_raw(folder / "DSC_1.DNG", 1)
    still = save_photo(folder / "DSC_1.JPG", 1, exif=exif(SHOT))
    still.write_bytes(still.read_bytes()[:-400])
    assert names(index.add([folder]).failed) == ["DSC_1.JPG"]
    assert names(index.browse()) == ["DSC_1.DNG"]
    assert index.add().encoded == 0
    assert names(index.browse()) == ["DSC_1.DNG"]
