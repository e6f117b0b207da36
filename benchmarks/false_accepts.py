"""How often `Gallery.identify` accepts a stranger, and finds a known person, on unseen people."""

from collections import defaultdict

import numpy as np
from unseen import options, print_table, trials

import selfreid
from selfreid.state import state

RATES = {0.01: 0.02, 0.1: 0.15}  # asked for, and the most that may be measured
SIZES = {"viper": (10, 30, 100, 300), "ward": (10, 20, 30)}
DRAWS = 4  # galleries for each trial, camera and size


def mean(rows):
    total = rows.sum(axis=0, keepdims=True)
    return total / np.linalg.norm(total)


def cases(own, others, rng, unit):
    """For one person, each case's (entries, probes if enrolled, probes if a stranger).

    `own` is their track in the probe's camera. No crop is both an entry and a probe.
    """
    other = others[rng.integers(len(others))]
    early, late = own[: len(own) // 2], own[len(own) // 2 :]
    one = other[rng.integers(len(other))][None]
    found = {"One crop, another camera": (one, own, own)}
    if len(own) == 1:
        found["One crop, the probe's camera"] = own, own[:0], own
        found["A crop from each camera"] = np.vstack([own, *others]), own[:0], own
        return found
    found["One crop, the probe's camera"] = own[:1], late, own
    found["20 crops, other cameras"] = np.vstack(others), own, own
    found["30 crops, all cameras"] = np.vstack([own, *others]), own[:0], own
    if unit:
        found["A track's mean, the probe's camera"] = mean(early), late, own
        found["The same, and the probe is a mean"] = mean(early), mean(late), mean(own)
        found["Both means, another camera"] = mean(other), mean(own), mean(own)
    return found


def count(unseen, sizes, seed):
    """For each (case, keys, rate): strangers accepted and asked, known people found and asked."""
    rng, tracks = np.random.default_rng(seed), unseen.tracks()
    people, cameras = np.unique(unseen.ids).tolist(), np.unique(unseen.cameras).tolist()
    counts = defaultdict(lambda: np.zeros(4))
    for camera in cameras * DRAWS:
        order = rng.permutation(people).tolist()
        others = [[tracks[person, c] for c in cameras if c != camera] for person in order]
        drawn = [
            cases(tracks[person, camera], rest, rng, state(unseen.model).space.unit)
            for person, rest in zip(order, others, strict=True)
        ]
        for case in drawn[0]:
            entries, known, strange = zip(*(person[case] for person in drawn), strict=True)
            for size in sizes:
                gallery = selfreid.Gallery(unseen.model)
                gallery.add(np.vstack(entries[:size]), _owners(entries[:size]))
                for rate in RATES:
                    wrong = gallery.identify(np.vstack(strange[size:]), rate)
                    who = gallery.identify(np.vstack(known[:size]), rate)
                    right = sum(a == b for a, b in zip(who, _owners(known[:size]), strict=True))
                    accepted = len(wrong) - wrong.count(None)
                    counts[case, size, rate] += accepted, len(wrong), right, len(who)
    return counts


def _owners(parts):
    return [key for key, rows in enumerate(parts) for _ in rows]


def report(results):
    rows = []
    for case, size in dict.fromkeys(key[:2] for key in results[0]):
        rows.append([case, size])
        for rate, most in RATES.items():
            accepted, strangers, found, known = np.array([r[case, size, rate] for r in results]).T
            pooled = accepted.sum() / strangers.sum()
            rows[-1] += [
                f"{pooled:.3f}" + " MISSED" * int(pooled > most),
                f"{(accepted / strangers).max():.3f}",
                f"{found.sum() / known.sum():.0%}" if known.any() else "-",
            ]
    columns = [name for rate in RATES for name in (f"Rate at {rate}", "Worst trial", "Found")]
    print_table(["Entries for each key", "Keys", *columns], rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--model", default="default", help='a preset, or "calibrated"')
    parser.add_argument("--data", nargs="+", default=list(SIZES), choices=list(SIZES))
    args = parser.parse_args()
    for name in args.data:
        print(name)
        unseen = trials(args, name, args.model)
        report([count(trial, SIZES[name], seed) for seed, trial in enumerate(unseen)])
