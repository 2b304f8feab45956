"""Files for tests: pictures, videos and small checkpoints, all made on the spot."""

import io
import json
from fractions import Fraction

import av
import numpy as np
from PIL import Image


def picture(seed, size=(96, 64)):
    """Smooth blotches of colour, different for each seed and with no symmetry."""
    cells = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def save_photo(path, seed, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(seed).save(path, **options)
    return path


def save_video(
    path,
    shots,
    fps=5,
    first_s=0,
    rotation=0,
    codec="libx264",
    tags=None,
    held=False,
    keyframes_s=200,
):
    """shots: (picture, seconds). With held, each is a single frame, so the frame rate varies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(
        str(path), "w", options={"movflags": "use_metadata_tags"} if tags else {}
    ) as container:
        container.metadata.update(tags or {})
        options = {
            "sc_threshold": "0",
            "g": str(round(keyframes_s * fps)),
            "crf": "18",
            "x265-params": "log-level=0",
        }
        stream = container.add_stream(codec, rate=fps, options=options)
        stream.width, stream.height = shots[0][0].size
        stream.pix_fmt = "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        tick = round(first_s * fps)
        for image, seconds in shots:
            for step in range(1 if held else round(seconds * fps)):
                frame = av.VideoFrame.from_image(image)
                frame.pts, frame.time_base = tick + step, 1 / Fraction(fps)
                container.mux(stream.encode(frame))
            tick += round(seconds * fps)
        container.mux(stream.encode())
    return path


def save_sound(path, samples, still=None):
    """Mono samples at 16 kHz, in the codec that the name asks for; with a picture, as a video."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        sound = container.add_stream(container.default_audio_codec, rate=16_000, layout="mono")
        if still:
            video = container.add_stream("mpeg4", rate=1, width=still.width, height=still.height)
            for _ in range(len(samples) // 16_000):
                container.mux(video.encode(av.VideoFrame.from_image(still)))
            container.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(np.float32([samples]), format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*sound.encode(frame), *sound.encode()])
    return path


def spoken(sentences, seconds):
    """Each sentence from its second on, by one of Piper's voices, over faint hiss → samples at 16 kHz."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", name + ending) for ending in ("", ".json"))
    )
    samples = np.random.default_rng(0).normal(0, 0.002, seconds * 16_000)
    for start, sentence in sentences.items():
        (chunk,) = voice.synthesize(sentence, SynthesisConfig(noise_scale=0, noise_w_scale=0))
        places = np.arange(0, len(wave := chunk.audio_float_array), chunk.sample_rate / 16_000)
        samples[round(start * 16_000) :][: len(places)] += 0.5 * np.interp(
            places, np.arange(len(wave)), wave
        )
    return samples


def difference(one, other):
    """Mean distance of two pictures' values, out of 255."""
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def names(hits):
    return sorted(hit.path.name for hit in hits)


def write_rows(path, rows):
    path.write_text(
        "".join(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows),
        "utf-8",
        "backslashreplace",
    )
    return path


def real_photos(folder):
    """Photos that scikit-image ships."""
    from skimage import data

    folder.mkdir(parents=True, exist_ok=True)
    for name in ["astronaut", "chelsea", "coffee", "rocket", "coins", "brick"]:
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.jpg", quality=92)
    return folder


def panning(photo, count):
    """Frames of a camera that swings across the photo."""
    (width, height), frames = photo.size, []
    for step in np.linspace(0, 1, count):
        left, top = 0.5 * width * step, 0.25 * height * (1 + np.sin(7 * step))
        frames.append(photo.resize((160, 120), box=(left, top, left + width / 2, top + height / 2)))
    return frames


def tiny_checkpoint(folder, family, seed=0):
    """A checkpoint as transformers saves it."""
    import torch
    import transformers

    torch.manual_seed(seed)
    shape = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    text = shape | {
        "vocab_size": 300,
        "max_position_embeddings": 24,
        "bos_token_id": 2,
        "eos_token_id": 1,
        "pad_token_id": 0,
    }
    towers = {"vision_config": shape | {"image_size": 32, "patch_size": 8}, "text_config": text}
    corpus = [
        "a red square above a blue circle",
        "green yellow triangle below",
        "빨간 네모 파란 동그라미",
    ]
    if family == "siglip":
        import sentencepiece

        transformers.SiglipModel(transformers.SiglipConfig(**towers)).save_pretrained(folder)
        transformers.SiglipImageProcessorPil(
            size={"height": 32, "width": 32}, resample=2
        ).save_pretrained(folder)
        ids = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
        size = {"vocab_size": 300, "hard_vocab_limit": False, "byte_fallback": True}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(corpus),
            model_writer=(saved := io.BytesIO()),
            minloglevel=2,
            **ids,
            **size,
        )
        (folder / "tokenizer.model").write_bytes(saved.getvalue())
    else:
        import tokenizers

        transformers.CLIPModel(
            transformers.CLIPConfig(**towers, projection_dim=16)
        ).save_pretrained(folder)
        transformers.CLIPImageProcessorPil(
            size={"shortest_edge": 32}, crop_size=32
        ).save_pretrained(folder)
        bpe = tokenizers.ByteLevelBPETokenizer()
        bpe.train_from_iterator(
            corpus, 300, special_tokens=["<pad>", "<end>", "<start>"], show_progress=False
        )
        bpe.post_processor = tokenizers.processors.TemplateProcessing(
            "<start> $A <end>", special_tokens=[("<start>", 2), ("<end>", 1)]
        )
        bpe.save(str(folder / "tokenizer.json"))
    return folder


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def weights_of(model):
    import crossview

    parts = crossview.load_model(model).model.parts
    return {
        f"{name}:{key}": stored.read()
        for name, part in parts.items()
        for key, stored in part.weights.items()
    }
