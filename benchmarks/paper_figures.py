"""Redraw the paper's four figures on VIPeR, and print the tables of docs/paper.md.

    python benchmarks/paper_figures.py VIPeR [--trials 100] [--output build/figures]

Curves marked "transposed" add the transpose of the category's distance matrix to the global one.
That leaks the test labels, since probe i and gallery item i are the same person. It is here, and
not in the library, only because it gives the gain that the paper reports.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from selfreid import Dataset, Model, score
from selfreid.embedding.space import Space
from selfreid.evaluation import Evaluation, plots
from selfreid.evaluation.protocols import split
from selfreid.evaluation.trials import decoded
from selfreid.learning import paper
from selfreid.learning.training_set import gather
from selfreid.progress import shown
from selfreid.state import adopt, state
from selfreid.threads import blas_threads

RANKS = (1, 5, 10, 20)
THRESHOLDS = (1, 2, 10, 20)
ALPHAS = (0, 0.25, 0.5, 0.75, 1)

FIGURES = {
    "1-methods": [
        "Local Fisher",
        "KISSME",
        "SELF",
        "SELF, transposed",
        "SELF, transposed, shuffled",
    ],
    "2-rank-threshold": [f"threshold {t}{v}" for v in ("", ", transposed") for t in THRESHOLDS],
    "3-classifier": [f"{c}{v}" for v in ("", ", transposed") for c in ("neighbours", "SVM")],
    "4-alpha": [f"alpha {a}{v}" for v in ("", ", transposed") for a in ALPHAS],
}


class Trial:
    """One split of VIPeR, with probes and gallery in the same order of people."""

    def __init__(self, data, crops, seed):
        rows, [sides] = split(data, seed)
        self.seed, self.hard_share = seed, {}
        self.sides = [crops.take(side[data.ids[side].argsort()]) for side in sides]
        self.labelled = crops.take(rows), data.ids[rows], data.cameras[rows]
        # The first half of `Model.fit`, which is the same for every model here.
        model = Model.preset("paper")
        self.training = gather(state(model).settings.describer, *self.labelled, None, 0, False, 1)
        self.pca = paper.reduce(self.training)

    def embed(self, preset, **settings):
        """A model fitted on the training people, and its probes and gallery."""
        model = Model.preset(preset, **settings)
        adopt(model, *paper.train(self.training, self.pca, state(model).settings), None)
        if self.seed == 0:
            whole = Model.preset(preset, **settings).fit(*self.labelled, thresholds=False)
            assert whole.fingerprint == model.fingerprint, "these steps are no longer Model.fit's"
        return model, *map(model.embed, self.sides)

    def scores(self):
        """Each curve's name and score."""
        for name, preset in (("Local Fisher", "lf"), ("KISSME", "kissme")):
            model, probes, gallery = self.embed(preset)
            yield name, diagonal_score(model.distances(probes, gallery))
        yield from both_ways("SVM", *self.embed("paper", classifier="svm"))
        for threshold in THRESHOLDS:
            model, probes, gallery = fit = self.embed("paper", rank_thresholds=[threshold])
            sizes = model.report["people_per_category"]
            self.hard_share[threshold] = sum(sizes[1:]) / sum(sizes)
            yield from both_ways(f"threshold {threshold}", *fit)
            if threshold == 1:  # the paper's own settings
                yield from both_ways("SELF", *fit)
                yield from both_ways("neighbours", *fit)
                for alpha in ALPHAS:
                    yield from both_ways(f"alpha {alpha}", *fit, alpha)
                order = np.random.default_rng(self.seed).permutation(len(gallery))
                shuffled = transposed(model, probes, gallery[order], 0.5)
                yield "SELF, transposed, shuffled", diagonal_score(shuffled[:, order.argsort()])


def distances(model, probes, gallery, alpha):
    """The model's distances at another alpha, which changes nothing that was learned."""
    fitted = state(model).space
    space = Space(fitted.width, unit=False, categories=fitted.categories, alpha=alpha)
    return space.distances(probes, gallery)


def transposed(model, probes, gallery, alpha):
    overall, by_category = (distances(model, probes, gallery, part) for part in (1, 0))
    return alpha * overall + (1 - alpha) * by_category.T


def both_ways(name, model, probes, gallery, alpha=0.5):
    yield name, diagonal_score(distances(model, probes, gallery, alpha))
    yield f"{name}, transposed", diagonal_score(transposed(model, probes, gallery, alpha))


def diagonal_score(matrix):
    people = np.arange(len(matrix))
    return score(matrix, people, people)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("viper", help="the folder that holds cam_a and cam_b")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--output", type=Path, default=Path("build/figures"))
    args = parser.parse_args()
    data = Dataset.open(args.viper)
    if data.layout != "VIPeR":
        parser.error(f"{args.viper} is not VIPeR")
    args.output.mkdir(parents=True, exist_ok=True)

    crops, scores, hard_shares = decoded(data.paths), defaultdict(list), []
    for seed in shown(range(args.trials), "trials", None):
        trial = Trial(data, crops, seed)
        for name, result in trial.scores():
            scores[name].append(result)
        hard_shares.append([trial.hard_share[threshold] for threshold in THRESHOLDS])

    for figure, names in FIGURES.items():
        curves = {name: Evaluation.of(scores[name]) for name in names}
        title = f"VIPeR, {args.trials} trials. Transposed curves leak the labels."
        plots.write(args.output / f"{figure}.png", curves, title)
        print(f"\n| Figure {figure} | {' | '.join(f'Rank-{k}' for k in RANKS)} |")
        print("|---" * (1 + len(RANKS)) + "|")
        for name, result in curves.items():
            print(f"| {name} | {' | '.join(f'{100 * result.rank(k):.1f}' for k in RANKS)} |")
    print()
    for threshold, share in zip(THRESHOLDS, np.mean(hard_shares, 0), strict=True):
        print(f"threshold {threshold}: the hard category holds {share:.1%} of the training people")


if __name__ == "__main__":
    with blas_threads(1):
        main()
