"""Large videos, of which only some frames are decoded."""

import av
import numpy as np
import pytest
from samples import difference, picture, save_video

from crossview.media.videos import Video

SIZE = (672, 480)


@pytest.mark.parametrize(
    ("name", "codec", "keyframes_s"),
    [
        ("a.mp4", "libx264", 2),
        ("a.ts", "libx264", 2.4),
        ("a.mkv", "libx264", 1.4),
        ("a.mp4", "libx264", 9),
        ("a.mp4", "libx265", 2),
        ("a.mpg", "mpeg2video", 0.6),
    ],
)
def test_every_three_second_shot_is_sampled_at_its_time(tmp_path, name, codec, keyframes_s):
    lengths = [3.4, 3, 3, 3.8, 3, 3]
    shots, ends = [picture(seed, SIZE) for seed in range(len(lengths))], np.cumsum(lengths)
    with Video(
        save_video(tmp_path / name, list(zip(shots, lengths)), codec=codec, keyframes_s=keyframes_s)
    ) as video:
        views = list(video.sample(96))
    shown = [int(ends.searchsorted(view.time_s + 0.01)) for view in views]
    assert shown == list(range(len(shots)))
    assert (
        max(
            difference(view.picture, shots[n].resize(view.picture.size))
            for view, n in zip(views, shown)
        )
        < 6
    )
    assert [view.end_s for view in views] == pytest.approx(ends, abs=min(keyframes_s, 2.4) + 0.5)
    assert video.facts.duration_s == pytest.approx(ends[-1], abs=0.3)


@pytest.mark.parametrize("coding", ["open-gop=1", "open-gop=1:interlaced=1", "intra-refresh=1"])
def test_keyframes_that_do_not_close_their_group(tmp_path, coding):
    shots = [picture(seed, SIZE) for seed in range(5)]
    with av.open(tmp_path / "a.mp4", "w") as container:
        options = {"x264-params": f"{coding}:keyint=30:scenecut=0", "preset": "veryfast"}
        stream = container.add_stream("libx264", 30, options, width=SIZE[0], height=SIZE[1])
        for frame in map(av.VideoFrame.from_image, (shot for shot in shots for _ in range(90))):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with Video(tmp_path / "a.mp4") as video:
        views = list(video.sample(96))
    assert [int(view.time_s // 3) for view in views] == list(range(5))
    assert (
        max(
            difference(view.picture, shot.resize(view.picture.size))
            for view, shot in zip(views, shots)
        )
        < 6
    )


def test_frames_between_close_keyframes_are_not_decoded(tmp_path):
    file = save_video(
        tmp_path / "a.mp4", [(picture(seed, SIZE), 1) for seed in range(12)], keyframes_s=2
    )
    with Video(file) as video:
        assert [view.time_s for view in video.sample(96)][:5] == [0, 2, 4, 6, 8]


def test_a_video_of_nothing_but_keyframes(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        stream = container.add_stream(
            "mjpeg", 25, width=SIZE[0], height=SIZE[1], pix_fmt="yuvj420p"
        )
        for seed in range(3):
            for _ in range(75):
                container.mux(
                    stream.encode(av.VideoFrame.from_image(picture(seed).resize(SIZE, 0)))
                )
    with Video(tmp_path / "a.avi") as video:
        assert [view.start_s for view in video.sample(96)] == pytest.approx([0, 3, 6], abs=0.6)
