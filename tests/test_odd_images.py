"""Images as cameras, scanners and editors save them, written by another library than reads them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import write
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.data.folders import read_folder
from wmmd_caffe_compat.data.images import ImageFormat

ROWS, COLUMNS = np.mgrid[:24, :32]
RGB = np.stack([8 * ROWS, 6 * COLUMNS, 200 - 3 * ROWS], axis=2).astype(np.uint8)
GREY = RGB[..., 0]
ORIENTATION = 0x0112


def turned(path):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, quality=98)


FORMS = {
    "upper.PNG": (RGB, lambda path: Image.fromarray(RGB).save(path)),
    "снимок 写真.png": (RGB, lambda path: Image.fromarray(RGB).save(path)),
    "png named.jpg": (RGB, lambda path: Image.fromarray(RGB).save(path, "PNG")),
    "rgba.png": (RGB, lambda path: Image.fromarray(RGB).convert("RGBA").save(path)),
    "cmyk.jpg": (RGB, lambda path: Image.fromarray(RGB).convert("CMYK").save(path, quality=98)),
    "cmyk.tif": (RGB, lambda path: Image.fromarray(RGB).convert("CMYK").save(path)),
    "turned.jpg": (RGB, turned),
    "turned.png": (RGB, turned),
    "grey.png": (GREY, lambda path: Image.fromarray(GREY).save(path)),
    "grey and alpha.png": (GREY, lambda path: Image.fromarray(GREY).convert("LA").save(path)),
    "palette.gif": (GREY, lambda path: Image.fromarray(GREY).save(path)),
    "deep.png": (GREY, lambda path: Image.fromarray(GREY * np.uint16(257)).save(path)),
    "deep.tif": (GREY, lambda path: Image.fromarray(GREY * np.uint16(257)).save(path)),
}


@pytest.mark.parametrize("name", FORMS)
def test_gives_the_clean_files_pixels(name):
    clean, save = FORMS[name]
    save(name)
    Path("clean").mkdir()
    Image.fromarray(clean).save("clean/image.png")
    assert Path(name) in read_folder(Path(), labelled=False).paths
    for color in (True, False):
        odd, expected = (ImageFormat(color=color).load(x) for x in (name, "clean/image.png"))
        np.testing.assert_allclose(odd, expected, atol=6 if "jpg" in name else 1)


def test_a_drawing_on_a_transparent_ground_is_not_read_as_blank():
    Image.fromarray(np.dstack([0 * RGB, GREY])).save("drawing.png")
    with pytest.raises(InputError, match=r"drawing.png: .*transparen"):
        ImageFormat().load("drawing.png")
    Image.fromarray(0 * RGB).save("black.png")
    assert not ImageFormat().load("black.png").any()


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_a_truncated_image_is_refused(name):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        ImageFormat().load(name)


def test_photographs_that_cannot_be_read_are_not_skipped():
    Image.fromarray(RGB).save("a.jpg")
    write("IMG_1.HEIC", "")
    assert Path("IMG_1.HEIC") in read_folder(Path(), labelled=False).paths
