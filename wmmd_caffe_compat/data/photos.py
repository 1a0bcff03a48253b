"""Decoding a user's images with Pillow, for models that do not depend on Caffe's decoder."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats.files import read_bytes

MAX_IMAGE_BYTES = 1 << 29
# Pillow knows more, some of which start other programs. The phones' MPO opens as JPEG.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF")


def read_encoded(path: str) -> bytes:
    return read_bytes(Path(path), MAX_IMAGE_BYTES)


def decode(encoded: bytes, name: str, least_side: int = 0) -> np.ndarray:
    """Upright, as (height, width, channels) of bytes, grey or in BGR order.

    A JPEG is decoded at a half, a quarter or an eighth of its size if that leaves `least_side`.
    """
    try:
        image = _open(encoded)
        if least_side:
            image.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(image, in_place=True)
        return np.atleast_3d(_pixels(image))[..., ::-1]
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{name}: is over the limit of {limit:,} pixels") from None
    except OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError:
        raise InputError(f"{name}: not an image, or a damaged one") from None


def _open(encoded: bytes) -> Image.Image:
    if encoded[4:8] == b"ftyp" and encoded[8:11] != b"avi":
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(io.BytesIO(encoded), formats=("HEIF", "AVIF"))
    return Image.open(io.BytesIO(encoded), formats=FORMATS)


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
        values = np.nan_to_num(np.asarray(image, np.float32))
        full = 65535 if image.mode != "F" or values.max() > 255 else 255 if values.max() > 1 else 1
        return (values * (255 / full)).round().clip(0, 255).astype(np.uint8)
    if not image.has_transparency_data:
        return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))
    # A white drawing on a clear ground shows only on black.
    for ground in ("white", "black"):
        laid = Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA"))
        pixels = np.asarray(laid.convert("RGB"))
        if (pixels != pixels[0, 0]).any():
            return pixels
    return np.asarray(image.convert("RGBA"))[..., :3]
