"""Small changes to bytes, text, JSON and arrays. None changes its argument."""

import re

import numpy as np

INTS = [0, 1, -1, 2, 3, 7, 31, 32, 33, 255, 4096, 2**22, 2**31 - 1, 2**31, -(2**31), 2**53]
INTS += [2**62, 2**63 - 1, -(2**63), 2**64, 10**400]
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 1e-45, 1e-30, 1e9, 1e19, 3e38, -3e38, 1e308, -1e308]
FLOATS += [float("inf"), float("-inf"), float("nan")]
OTHERS = [None, True, False, "", "a", "-1", "\0", "\ud800", [], {}, [[]], [None], {"a": 1}]
WORDS = [*map(str, INTS + FLOATS), *",;\t|\"' \r\n\0\ufeff/", "1,5", "1,000", "..", "x" * 300, "²"]
DTYPES = ["?", "u1", "i1", "i4", "i8", "u8", "f2", "f4", "f8", ">f4", ">i8"]


def stored(path, data):
    """`path`, holding `data`. A file system flushes a file that is overwritten, which is slow."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    return path


def of_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        at, length = rng.randrange(len(data) + 1), rng.choice((1, 1, 2, 4, 8, 64))
        match rng.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[rng.randrange(len(data) + 1) :][:length]
            case 3:
                data[at : at + length] = bytes([rng.choice((0, 127, 255))]) * length
            case _:
                data[at : at + length] = rng.randbytes(length)
    return bytes(data)


def of_text(rng, text):
    """Bytes of a table, with cells, separators or lines changed."""
    for _ in range(rng.choice((1, 1, 2, 4))):
        parts = re.split(rng.choice((r"([,;\t \n])", r"([,;\t \n])", r"(?<=\n)")), text)
        at = rng.randrange(len(parts))
        parts[at] = rng.choice((rng.choice(WORDS), rng.choice(parts), "", parts[at] * 2))
        text = "".join(parts)
    return text.encode() if rng.random() < 0.8 else of_bytes(rng, text.encode())


def of_value(rng, value):
    """A scalar, an array or a nest of them, with one part changed."""
    if rng.random() < 0.08:
        return rng.choice(INTS + FLOATS + OTHERS)
    if isinstance(value, np.ndarray):
        return of_array(rng, value)
    if isinstance(value, dict) and value:
        key = rng.choice(list(value))
        if rng.random() < 0.1:
            return {name: item for name, item in value.items() if name != key}
        return {**value, key: of_value(rng, value[key])}
    if isinstance(value, list | tuple) and value:
        items, at = list(value), rng.randrange(len(value))
        changed = [of_value(rng, items[at])]
        items[at : at + 1] = rng.choice((changed, changed, [], [items[at]] * 2, [items[0]]))
        return type(value)(items)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice((value + 1, value - 1, value * 2, rng.choice(INTS)))
    return rng.choice(FLOATS if isinstance(value, float) else OTHERS)


def of_array(rng, array):
    array = np.atleast_1d(array.copy())
    axis = rng.randrange(array.ndim)
    match rng.randrange(12):
        case 0 | 1:
            return resized(array, axis, near(rng, array.shape[axis]))
        case 2:
            with np.errstate(all="ignore"):
                return array.astype(rng.choice(DTYPES))
        case 3:
            return rng.choice((array[None], array.reshape(-1), array.T, np.zeros((), array.dtype)))
        case 4:
            return _laid_out(rng, array, axis)
        case 5:
            noise = np.frombuffer(rng.randbytes(array.nbytes), array.dtype)
            return noise.reshape(array.shape).copy()
    if array.size:
        where = slice(None) if rng.random() < 0.3 else rng.randrange(array.size)
        value = rng.choice(FLOATS if array.dtype.kind == "f" else INTS[:-2])
        with np.errstate(all="ignore"):
            array.flat[where] = np.array(value).astype(array.dtype)
    return array


def near(rng, length):
    return rng.choice((0, 1, max(length - 1, 0), length + 1, 2 * length, rng.randrange(70)))


def resized(array, axis, length):
    shape = list(array.shape)
    shape[axis] = length
    return np.resize(array, shape).copy()  # exactly its own size, for AddressSanitizer


def relengthed(value, old, new):
    """`value`, with the length `old` changed to `new` wherever it stands."""
    if isinstance(value, np.ndarray):
        for axis in np.flatnonzero(np.array(value.shape) == old):
            value = resized(value, axis, new)
    elif isinstance(value, list) and len(value) == old:
        value = (value * new)[:new]
    return new if type(value) is int and value == old else value


def _laid_out(rng, array, axis):
    match rng.randrange(5):
        case 0:
            return np.flip(array, axis)
        case 1:
            return np.asfortranarray(array)
        case 2:
            return np.repeat(array, 2, axis)[(slice(None),) * axis + (slice(None, None, 2),)]
        case 3:
            return np.broadcast_to(array[:1], array.shape)
    misaligned = np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1)
    return misaligned.reshape(array.shape)
