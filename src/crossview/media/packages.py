"""Telling the folders in which photo and video programs keep what they made from the originals.

Those are previews, thumbnails, proxies, renders and caches. Each shows a picture that the user has
elsewhere. Many lie in a *package*: a folder that macOS shows as one file, and that holds the
originals too.
"""

import re

_NAME = r"[^/]+"
_APPLE_LIBRARY = rf"{_NAME}\.(?:photoslibrary|(?:migrated)?(?:photo|ap)library)"
_VIDEO_LIBRARY = rf"(?:{_NAME}\.(?:fcpbundle|imovielibrary)|final cut (?:events|projects))"

# Each pattern matches the end of a folder's path.
_PREVIEW_FOLDER_PATTERNS = [
    # Photos, iPhoto and Aperture. A "scope" holds what others have shared with the user.
    rf"{_APPLE_LIBRARY}/(?!(?:originals|masters|scopes)$){_NAME}",
    rf"{_APPLE_LIBRARY}/scopes/{_NAME}/(?!(?:originals|data)$){_NAME}",
    r"iphoto library/(?:data|data\.noindex|modified|previews|thumbnails|database)",
    r"ipod photo cache",
    # Lightroom. "Mobile Downloads.lrdata" holds the originals that it syncs from a phone.
    rf"(?![^/]*downloads\.lrdata$){_NAME}\.lrdata",
    rf"{_NAME}\.lrcat-data",
    rf"{_NAME}\.lrlibrary/{_NAME}/(?:previews|proxies|thumbnails|cache)[^/]*",
    # Capture One's catalogs and sessions
    rf"{_NAME}\.cocatalog/(?!originals$){_NAME}",
    r"captureone/(?:cache|settings\d*)",
    # Luminar
    r"luminar[^/]* catalog/(?:previewcache|cachedocuments)",
    # Final Cut and iMovie, whose originals are in each event's "Original Media"
    rf"{_VIDEO_LIBRARY}/(?:{_NAME}/)+(?:render files|transcoded media|analysis files|shared items)",
    rf"{_VIDEO_LIBRARY}/(?:__trash|__temp|motion templates(?:\.localized)?)",
    rf"{_NAME}\.fcpcache",
    r"final cut (?:optimized|proxy) media",
    r"imovie (?:thumbnails|cache|movie cache|stabilization)(?:\.localized)?",
    # Premiere, After Effects and Bridge
    r"adobe premiere (?:pro|elements) (?:video previews|audio previews|preview files)",
    r"adobe after effects disk cache[^/]*",
    r"media cache files",
    r"adobe/common/media cache",
    r"adobe/bridge[^/]*/cache",
    # DaVinci Resolve
    r"cacheclip",
    r"proxymedia",
]
_PREVIEW_FOLDER = re.compile(rf"/(?:{'|'.join(_PREVIEW_FOLDER_PATTERNS)})$")


def is_preview_folder(path: str) -> bool:
    """Tell by its whole path whether a folder is the top of a program's previews or caches.

    It does not hold for the folders further down, so a user can still name one to be indexed.
    """
    return _PREVIEW_FOLDER.search(path.replace("\\", "/").lower()) is not None
