"""Converts the video of `stereosal demo --robot` to the README's animation: python docs/animation.py VIDEO"""

import sys
from pathlib import Path

import cv2
from PIL import Image

OUTPUT_PATH = Path(__file__).parent / "images" / "robot.gif"
WIDTH, COLOR_COUNT = 580, 64
#: Every fourth frame is shown for 133 ms, which is twice the real speed.
FRAME_STEP, FRAME_DURATION_MS = 4, 133


def read_frames(path):
    capture, frames = cv2.VideoCapture(path), []
    while (image := capture.read()[1]) is not None:
        size = WIDTH, round(image.shape[0] * WIDTH / image.shape[1])
        # Removes the walls' texture, which a GIF can't compress, and keeps the edges.
        image = cv2.bilateralFilter(cv2.resize(image, size, interpolation=cv2.INTER_AREA), 9, 28, 6)
        frames.append(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    return frames[::FRAME_STEP]


if __name__ == "__main__":
    frames = read_frames(sys.argv[1])
    palette = Image.fromarray(cv2.vconcat(frames)).quantize(COLOR_COUNT, Image.Quantize.FASTOCTREE)
    first, *others = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
    )
    first.save(OUTPUT_PATH, save_all=True, append_images=others, duration=FRAME_DURATION_MS, loop=0)
