"""Small eye-tracking data sets: a bright disc on noise, and fixations on the disc."""

import cv2
import numpy as np

from stereosal_ros.io.images import write_image

HEIGHT, WIDTH = 120, 160
DISPARITY = 8


def get_disc_position(index):
    return 30 + 37 * index % 100, 25 + 23 * index % 70


def create_disc_pair(index):
    """The disc has a disparity of DISPARITY pixels, and the background 0."""
    rng = np.random.default_rng(index)
    background = cv2.GaussianBlur(rng.integers(0, 120, (HEIGHT, WIDTH, 3), np.uint8), (0, 0), 1)
    x, y = get_disc_position(index)
    # Stereo matching needs texture on the disc.
    texture = (rng.uniform(0.6, 1, (HEIGHT, WIDTH, 1)) * (255, 220, 40)).astype(np.uint8)
    disc = cv2.circle(np.zeros_like(background), (x, y), 13, (1, 1, 1), -1)
    return [np.where(np.roll(disc, -d, 1), np.roll(texture, -d, 1), background) for d in (0, DISPARITY)]


def create_fixation_rows(index, observer_count=4, fixation_count=6):
    """Return rows of observer, x, y and duration_ms."""
    rng = np.random.default_rng(100 + index)
    points = rng.normal(get_disc_position(index), 5, (observer_count * fixation_count, 2)).round(1)
    return [
        (f"p{row // fixation_count}", x, y, 150 + 40 * (row % fixation_count))
        for row, (x, y) in enumerate(points)
    ]


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", encoding="utf-8")
    return path


def write_images(directory, images):
    for name, image in images.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(directory / name, image)
    return directory


def write_dataset(directory, count=4, stereo=False, names=None):
    names = names or [f"{index:02}.png" for index in range(count)]
    for side, subdirectory in enumerate(["stimuli", "right"][: 1 + stereo]):
        write_images(
            directory / subdirectory,
            {name: create_disc_pair(index)[side] for index, name in enumerate(names)},
        )
    rows = [(name, *row) for index, name in enumerate(names) for row in create_fixation_rows(index)]
    write_csv(directory / "fixations.csv", "image,observer,x,y,duration_ms", rows)
    return directory


def create_disc_mask(index):
    return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), get_disc_position(index), 13, 255, -1)


def create_disc_map(index, sigma=6):
    x, y = get_disc_position(index)
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)).astype(np.float32)
