"""One colour to a person, on the page and in the videos."""

Colour = tuple[int, int, int]

# Each is the furthest in CIELAB from those before it.
_PALETTE = bytes.fromhex(
    "ff0000 00ff00 4444ff 55ddff 667700 ee77bb ffdd00 0066aa 77dd88 ff9966 "
    "ff00ff 008877 aa4444 99aaff aa22aa 00aa00 eedd99 ff0066 aa6600 0077ff"
)


def colour(person: int) -> Colour:
    """Ids that are near in number, as those in view together are, never share one."""
    at = (person - 1) * 3 % len(_PALETTE)
    return _PALETTE[at], _PALETTE[at + 1], _PALETTE[at + 2]
