"""Telling by its name that a file is some kind of media, although a scan may not read it.

An extension that is not listed here counts as no media. Otherwise the documents and programs in a
folder would drown out the few formats that a user misses.
"""

import functools

from crossview.media.files import is_audio

_PICTURES = (
    "ai afphoto apx bpg cdr cin clip cpt dcm dds dib djv djvu dpx emf eps exr fits flif fpx hdp "
    "hdr heics heifs avifs icns ico iff insp j2c j2k jif jng jp2 jpf jps jpx jxl jxr kra lfp livp "
    "mng ora pam pbm pcd pct pcx pdf pdn pfm pgm pic pict pnm ppm procreate psb psd psp pspimage "
    "pxd qoi ras sgi svg svgz tga thm wbmp wdp wmf xbm xcf xpm"
)
_RAW_FILES = "ari bay cap cs1 dcs drf eip fff gpr iiq k25 mdc ori pxn raw rwz sti x3f"
_VIDEOS = (
    "264 265 266 360 3gpp 3gp2 amv av1 bik braw cine crm dav dif dvr-ms evo flc fli gifv gxf "
    "h263 h266 ismv lrf m4s mj2 mk3d mlv moov movie mp mp4v mpv mqv nev nsv osv r3d swf tp trp vro "
    "vvc wm xvid yuv"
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
