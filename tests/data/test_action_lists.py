import pytest

from crossview.data.manifests import read_rows

KINETICS = "label,youtube_id,time_start,time_end,split\nplaying cello,abc,7,17,val\nplaying cello,gone,0,10,val\n"


@pytest.mark.parametrize(
    ("name", "content", "file", "label", "split"),
    [
        (
            "lists/trainlist01.txt",
            "Yo/v_Yo_g08_c01.avi 101\r\n\r\n",
            "UCF-101/Yo/v_Yo_g08_c01.avi",
            "Yo",
            "train",
        ),
        (
            "lists/testlist01.txt",
            "Yo/v_Yo_g01_c01.avi\n",
            "UCF-101/Yo/v_Yo_g01_c01.avi",
            "Yo",
            "test",
        ),
        (
            "lists/hug_test_split1.txt",
            "a_[b].avi 2 \nunused.avi 0 \n",
            "hmdb51_org/hug/a_[b].avi",
            "hug",
            "test",
        ),
        (
            "lists/val.csv",
            KINETICS,
            "val/playing_cello/abc_000007_000017.mp4",
            "playing cello",
            None,
        ),
    ],
)
def test_a_benchmarks_own_file_is_read(tmp_path, name, content, file, label, split):
    for path in (tmp_path / name, tmp_path / file):
        path.parent.mkdir(parents=True)
        path.write_text(content)
    assert [(row.media, row.label, row.split) for row in read_rows(tmp_path / name)] == [
        (tmp_path / file, label, split)
    ]
