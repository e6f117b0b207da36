"""Recorded footage with a tracker's output: a video or a folder of frames, and a MOT text file."""

from selfreid.io.recordings.recording import Recording

__all__ = ["Recording"]
