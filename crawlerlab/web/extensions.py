"""Sorts files into kinds by their extensions. Released defaults derive from these sets."""

from crawlerlab.web.urls import path_of

IMAGES = frozenset("apng avif bmp gif heic ico jpeg jpg png svg svgz tif tiff webp".split())
FONTS = frozenset("otf ttf woff woff2".split())
AUDIO_AND_VIDEO = frozenset(
    "avi flac flv m4a m4v mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv".split()
)
MEDIA = IMAGES | FONTS | AUDIO_AND_VIDEO
DOCUMENTS = frozenset("doc docx epub odg odp ods odt pdf pps ppt pptx ps rtf xls xlsx".split())
COMPRESSED = frozenset("bz2 gz tar tgz xz zip zst".split())
OPAQUE = frozenset("7z apk bin deb dmg exe iso msi psd rar rpm".split())
"""Installers, disk images and other formats that no reader opens."""


def extension_of(url: str) -> str:
    """Return what follows the last dot of a URL's path, in lower case."""
    return path_of(url).rpartition(".")[2].lower()
