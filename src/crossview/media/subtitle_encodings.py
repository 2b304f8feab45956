"""Turning the bytes of a subtitle file into text. chardet names any encoding but Unicode's."""

import json
import re

DAMAGE = "\N{REPLACEMENT CHARACTER}"  # stands for bytes that could not be decoded

# What subtitles are saved in. With all the encodings that it knows, chardet errs more often.
_LEGACY_ENCODINGS = (
    *("cp949", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "koi8-u"),
    *("cp850", "cp852", "cp866", "mac-roman", "mac-cyrillic"),
)
_MIN_CONFIDENCE = 0.08  # chardet's scale is low: a few right lines of French get about 0.1
# Tags, and the fields before the text in ASS.
_NOT_WORDS = re.compile(rb"<[^<>]*>|^Dialogue:(?:[^,]*,){9}")


def decode_subtitles(data: bytes) -> str:
    """Return a file's text, with `DAMAGE` in place of whatever cannot be read with confidence."""
    unicode_encoding = json.detect_encoding(data)
    text = data.decode(unicode_encoding, "replace")
    if DAMAGE not in text or unicode_encoding != "utf-8":
        return text
    # Times, tags and English lines are the same in every encoding, and only lower the confidence.
    lines = [_NOT_WORDS.sub(b"", line) for line in data.splitlines() if not line.isascii()]
    if _is_damaged_utf8(lines):
        return text

    import chardet  # most scans never need it

    guess = chardet.detect(
        b"\n".join(lines),
        include_encodings=_LEGACY_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )
    if guess["encoding"] is None or guess["confidence"] < _MIN_CONFIDENCE:
        # Not as UTF-8: a short Korean or Chinese line may be valid in it, and come out as Cyrillic.
        return data.decode("ascii", "replace")
    return data.decode(guess["encoding"], "replace")


def _is_damaged_utf8(lines: list[bytes]) -> bool:
    """Tell whether the lines that are good UTF-8 have more characters than the others have faults.

    chardet rules UTF-8 out at the first damaged byte, and would then garble the whole file.
    """
    intact_characters = 0
    faults = 0
    for line in lines:
        text = line.decode("utf-8", "replace")
        if DAMAGE in text:
            faults += text.count(DAMAGE)
        elif not text.isascii():
            intact_characters += len(text)
    return intact_characters >= faults
