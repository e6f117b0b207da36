"""Images, video, trackers' files, delimited text and stored files."""
