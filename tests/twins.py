"""Large videos that differ only where their sampled ids do not look.

A large video's first id is a hash of a few samples of its bytes. Two of these videos, called twins,
agree in all those samples.
"""

import av
from samples import picture

SIZE = (320, 240)
_FRAMES = 80
_DIFFERING_FRAMES = (16, 17)  # these lie between two of the samples


def save_twin(path, seed):
    """Write 9 MB of uncompressed video, which shows the seed's picture for two seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    common_frame = av.VideoFrame.from_image(picture(0, SIZE))
    differing_frame = av.VideoFrame.from_image(picture(seed, SIZE))
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "rawvideo", rate=1, width=SIZE[0], height=SIZE[1], pix_fmt="yuv420p"
        )
        for number in range(_FRAMES):
            frame = differing_frame if number in _DIFFERING_FRAMES else common_frame
            frame.pts = number
            container.mux(stream.encode(frame))
    return path
