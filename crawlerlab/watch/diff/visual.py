"""Measures and draws the difference between two pictures."""

from PIL import Image, ImageChops, ImageFilter

# Of 255. Below this lies the noise of compression and anti-aliasing, which nobody sees.
_NOTICEABLE = 24


def changed_pixels(old: Image.Image, new: Image.Image) -> Image.Image:
    """Return a mask of the changed pixels in the top-left rectangle that both pictures have."""
    red, green, blue = ImageChops.difference(old, new).split()
    largest = ImageChops.lighter(red, ImageChops.lighter(green, blue))
    return largest.point(lambda value: 255 * (value > _NOTICEABLE))


def visual_score(old: Image.Image, new: Image.Image) -> float:
    """Return the share of pixels that differ, counting those that only one picture has."""
    mask = changed_pixels(old, new)
    covered = old.width * old.height + new.width * new.height - mask.width * mask.height
    return 1 - mask.histogram()[0] / covered


def highlight(old: Image.Image, new: Image.Image) -> Image.Image:
    """Draw the new picture, pale where it is unchanged and tinted red elsewhere."""
    mask = Image.new("L", new.size, 255)
    mask.paste(changed_pixels(old, new))
    halo = mask.filter(ImageFilter.BoxBlur(4)).point(lambda value: 255 * (value > 0))
    pale = Image.blend(new, Image.new("RGB", new.size, "white"), 0.6)
    tinted = Image.blend(new, Image.new("RGB", new.size, "#ff2d55"), 0.4)
    return Image.composite(tinted, pale, halo)
