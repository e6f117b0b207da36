"""Search the default model's embeddings in PostgreSQL with pgvector, as `Gallery` would.

    python with_pgvector.py "dbname=people" site.npz add ann door ann/*.jpg
    python with_pgvector.py "dbname=people" site.npz search hall unknown.jpg
    python with_pgvector.py "dbname=people" site.npz remove ann

The model's distance is 2 - 2 p.g - bias(g), which is 2 - 2 [p, 1].[g, bias(g) / 2]. With that one
extra column, pgvector's inner product ranks as the model does.
"""

import argparse

import numpy as np
import psycopg

import selfreid

NEAREST_KEYS = """
    SELECT key, 2 + 2 * score FROM (
        SELECT DISTINCT ON (key) key, id, embedding <#> %s::vector AS score
        FROM entries ORDER BY key, score, id
    ) AS best_of_each_key
    ORDER BY score, id LIMIT %s
"""


def ranks_by_inner_product(model):
    """False for the paper's Euclidean metrics, and for a model with categories."""
    rows = np.random.default_rng(0).normal(size=(4, model.dim))
    rows[:, -1] = 0  # with categories, the last column is the row's category
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    expected = 2 - 2 * rows @ rows.T - model.bias(rows)
    return np.allclose(model.distances(rows, rows), expected, atol=1e-4)


class PostgresGallery:
    """Embeddings under text keys, in the tables `entries` and `entries_model`."""

    def __init__(self, connection, model):
        if not model.dim or not ranks_by_inner_product(model):
            raise ValueError("this needs unit vectors of a known width, as the default model's are")
        self.connection, self.model = connection, model
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        connection.execute(
            "CREATE TABLE IF NOT EXISTS entries (id bigserial PRIMARY KEY, key text NOT NULL,"
            f" embedding vector({model.dim + 1}) NOT NULL)"
        )
        connection.execute("CREATE INDEX IF NOT EXISTS entries_key ON entries (key)")
        connection.execute("CREATE TABLE IF NOT EXISTS entries_model (fingerprint text NOT NULL)")
        stored = connection.execute("SELECT fingerprint FROM entries_model").fetchone()
        self.fingerprint = stored[0] if stored else model.fingerprint
        if not stored:
            connection.execute("INSERT INTO entries_model VALUES (%s)", [self.fingerprint])
        self._check_model()

    def _check_model(self):
        if self.model.fingerprint != self.fingerprint:
            raise ValueError("these entries were embedded by another model")

    def add(self, embeddings, keys):
        """Enrol each row under its key, except rows of zeros."""
        self._check_model()
        rows = np.column_stack([embeddings, self.model.bias(embeddings) / 2])
        with self.connection.cursor().copy("COPY entries (key, embedding) FROM STDIN") as copy:
            for key, row in zip(keys, rows, strict=True):
                if row.any():
                    copy.write_row([key, str(row.tolist())])

    def remove(self, key):
        if not self.connection.execute("DELETE FROM entries WHERE key = %s", [key]).rowcount:
            raise KeyError(f"{key!r} is not in the gallery")

    def search(self, embedding, k=10):
        """The k nearest (key, distance) to one embedding; none for a row of zeros."""
        self._check_model()
        if not embedding.any():
            return []
        return self.connection.execute(NEAREST_KEYS, [str([*embedding.tolist(), 1]), k]).fetchall()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("database", help="a libpq connection string")
    parser.add_argument("model", help="a saved model")
    commands = parser.add_subparsers(dest="command", required=True)
    add, search, remove = map(commands.add_parser, ["add", "search", "remove"])
    for command in (add, remove):
        command.add_argument("key")
    for command in (add, search):
        command.add_argument("camera")
        command.add_argument("images", nargs="+")
    args = parser.parse_args(arguments)

    model = selfreid.Model.load(args.model)
    with psycopg.connect(args.database) as connection:  # one transaction
        gallery = PostgresGallery(connection, model)
        if args.command == "remove":
            gallery.remove(args.key)
            return
        embeddings = model.embed(args.images, camera=args.camera)
        if args.command == "add":
            gallery.add(embeddings, [args.key] * len(embeddings))
            return
        for image, embedding in zip(args.images, embeddings, strict=True):
            for key, distance in gallery.search(embedding):
                print(f"{image}\t{key}\t{distance:.4f}")


if __name__ == "__main__":
    main()
