"""Telling by its name that a file is some kind of media, although a scan may not read it.

An extension that is not listed here counts as no media. Otherwise the documents and programs in a
folder would drown out the few formats that a user misses.
"""

import functools

from crossview.media.files import is_audio

_PICTURES = (
    "ai afphoto apx bpg cdr cin clip cpt dcm dds djv djvu dpx emf eps exr fits flif fpx hdp hdr "
    "heifs icns ico iff j2c jng jxr kra lfp livp mng ora pam pcd pct pcx pdf pdn pfm pic pict "
    "procreate psp pspimage pxd ras sgi svg svgz thm wbmp wdp wmf xbm xcf xpm"
)
_RAW_FILES = "ari bay cap cs1 dcs drf eip k25 mdc pxn raw rwz sti"
_VIDEOS = (
    "264 265 266 3gp2 av1 bik braw cine crm dav dif evo flc fli gifv gxf h263 h266 ismv lrf m4s "
    "mk3d mlv moov movie mp4v mpv mqv nev nsv osv r3d swf tp vvc wm xvid yuv"
)
_SOUNDS = "3ga aax ac3 aifc ape au awb dff dsf dts eac3 gsm m4p m4r mp2 mpc ra spx w64 weba wv"
# DVDs and Blu-rays have subtitles that are pictures. The others are text.
_SUBTITLES = "sub sup dfxp sbv scc ttml"

_EXTENSIONS = f"{_PICTURES} {_RAW_FILES} {_VIDEOS} {_SOUNDS} {_SUBTITLES}"
_SUFFIXES = {f".{extension}" for extension in _EXTENSIONS.split()}


def suffix_of(name: str) -> str:
    """Return a file's extension with its dot, in small letters. The name has to have one."""
    return name[name.rfind(".") :].lower()  # a walk asks this of many files, and splitext is slow


@functools.lru_cache(maxsize=1024)
def is_other_media(suffix: str) -> bool:
    """Tell whether a suffix is that of audio, or of media in a format that may not be read."""
    return suffix in _SUFFIXES or is_audio(f"file{suffix}")
