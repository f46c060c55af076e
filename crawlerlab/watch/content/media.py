"""Reads the text of a PDF and the pixels of an image."""

import io
import logging
from typing import TYPE_CHECKING

from crawlerlab.errors import require
from crawlerlab.watch.content.view import UnusableError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PDF_PAGES = 2000
MAX_PIXELS = 50_000_000
# Pillow hands some other formats to outside programs.
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "ICO", "TIFF")


def pdf_text(body: bytes) -> str:
    pypdf = require("pypdf", extra="watch", purpose="Watching a PDF")
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    if b"%%EOF" not in body[-2048:]:
        raise UnusableError("the PDF is cut short")
    try:
        pages = pypdf.PdfReader(io.BytesIO(body)).pages
        if len(pages) <= MAX_PDF_PAGES:
            return "\n".join(page.extract_text() for page in pages)
    except Exception as error:  # A damaged file can fail anywhere in the reader.
        raise UnusableError(f"the PDF cannot be read ({type(error).__name__})") from error
    raise UnusableError(f"the PDF has more than {MAX_PDF_PAGES:,} pages")


def read_picture(body: bytes) -> "Image":
    """The first frame, as it looks on white."""
    pillow = require("PIL.Image", extra="watch", purpose="Comparing pictures")
    logging.getLogger("PIL").setLevel(logging.INFO)
    try:
        with pillow.open(io.BytesIO(body), formats=_IMAGE_FORMATS) as image:
            if image.width * image.height <= MAX_PIXELS:
                picture: Image = pillow.new("RGB", image.size, "white")
                layer = image.convert("RGBA")
                picture.paste(layer, mask=layer)
                return picture
    except Exception as error:  # Each decoder fails in its own way.
        raise UnusableError("the image is damaged, cut short or in an unknown format") from error
    raise UnusableError(f"the image has more than {MAX_PIXELS:,} pixels")
