"""The lists of UCF-101, HMDB-51 and Kinetics."""

import pytest
from samples import write_rows

from crossview import UsageError
from crossview.data.manifests import read_rows

KINETICS = (
    "label,youtube_id,time_start,time_end,split\n"
    "playing cello,abc,7,17,val\n"
    "playing cello,gone,0,10,val\n"
)


@pytest.mark.parametrize(
    ("list_name", "content", "video_name", "label", "split"),
    [
        pytest.param(
            "lists/trainlist01.txt",
            "Yo/v_Yo_g08_c01.avi 101\r\n\r\n",
            "UCF-101/Yo/v_Yo_g08_c01.avi",
            "Yo",
            "train",
            id="ucf-train",
        ),
        pytest.param(
            "lists/testlist01.txt",
            "Yo/v_Yo_g01_c01.avi\n",
            "UCF-101/Yo/v_Yo_g01_c01.avi",
            "Yo",
            "test",
            id="ucf-test",
        ),
        pytest.param(
            "lists/hug_test_split1.txt",
            "a_[b].avi 2 \nunused.avi 0 \n",
            "hmdb51_org/hug/a_[b].avi",
            "hug",
            "test",
            id="hmdb",
        ),
        pytest.param(
            "lists/val.csv",
            KINETICS,
            "val/playing_cello/abc_000007_000017.mp4",
            "playing cello",
            None,
            id="kinetics",
        ),
    ],
)
def test_a_benchmarks_own_file_is_read(tmp_path, list_name, content, video_name, label, split):
    listing = tmp_path / list_name
    video = tmp_path / video_name
    for path in (listing, video):
        path.parent.mkdir(parents=True)
        path.write_text(content)

    (row,) = read_rows(listing)

    assert row.media == video
    assert row.label == label
    assert row.split == split


def test_kinetics_in_json_may_number_its_labels_but_needs_plain_times(tmp_path):
    (tmp_path / "abc.mp4").touch()
    record = {"label": 3, "youtube_id": "abc", "time_start": 7, "time_end": 17}
    (row,) = read_rows(write_rows(tmp_path / "val.jsonl", [record]))
    assert row.label == "3"

    file = write_rows(tmp_path / "val.jsonl", [record | {"time_start": [7]}])
    with pytest.raises(UsageError, match="line 1: a row of Kinetics needs"):
        read_rows(file)
