"""The lists of UCF-101, HMDB-51 and Kinetics."""

import pytest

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
