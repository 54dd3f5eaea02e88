"""Lists the files of a data set."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from stereosal_ros.common.arrays import Shape
from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.name_index import SUFFIXES, NameIndex
from stereosal_ros.io.images import read_image

_EXIF_ORIENTATION = 0x0112


class ImageDirectory:
    """The images in `path` and its subdirectories, except hidden ones such as macOS's `._` files."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise DatasetError(f"{path} is not a directory")
        self.path = path
        self.files = sorted(_iter_image_files(path))
        if not self.files:
            raise DatasetError(f"{path} contains no images")
        #: The POSIX path of each file, relative to `path`.
        self.names = [file.relative_to(path).as_posix() for file in self.files]
        self.index = NameIndex(path, self.names)

    def require_file(self, name: str) -> Path:
        """Return the file that matches the image `name`, or raise DatasetError."""
        if (match := self.index.find_name(name)) is None:
            raise DatasetError(f"{self.path} has no file for the image {name!r}")
        return self.path / match

    def require_files(self, names: Iterable[str]) -> dict[str, Path]:
        """Return `require_file` of each image, or raise DatasetError if two images would share a file."""
        name_by_file: dict[Path, str] = {}
        for name in names:
            file = self.require_file(name)
            if name_by_file.setdefault(file, name) != name:
                raise DatasetError(
                    f"the images {name_by_file[file]!r} and {name!r} both match {file}: "
                    "each needs its own file, in a subdirectory of the same name as the image's"
                )
        return {name: file for file, name in name_by_file.items()}


def find_child(directory: Path, *names: str) -> Path | None:
    """Return the entry of `directory` that has one of the lowercase `names`, in any letter case.

    Raises:
        DatasetError: Several entries match.
    """
    children = sorted(path for path in directory.glob("*") if path.name.lower() in names)
    if len(children) > 1:
        raise DatasetError(f"{directory} has both {children[0].name} and {children[1].name}: keep only one")
    return children[0] if children else None


def read_shape(path: Path) -> Shape:
    """Read an image's shape from its header if possible. Decoding every image would delay the start."""
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
        # An EXIF orientation can exchange the height and the width.
        if "exif" not in image.info or image.getexif().get(_EXIF_ORIENTATION, 1) == 1:
            return image.height, image.width
    height, width = read_image(path).shape[:2]
    return height, width


def _iter_image_files(root: Path) -> Iterator[Path]:
    for directory_name, subdirectories, file_names in os.walk(root, followlinks=True):
        directory = Path(directory_name)
        # A link to an ancestor would repeat the tree endlessly.
        ancestors = {ancestor.resolve() for ancestor in (directory, *directory.parents)}
        subdirectories[:] = [
            name
            for name in subdirectories
            if not name.startswith(".") and (directory / name).resolve() not in ancestors
        ]
        files = (directory / name for name in file_names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in SUFFIXES)
