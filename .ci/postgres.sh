# Source this inside a virtual environment. It installs PostgreSQL and pgvector from conda-forge in
# a temporary folder, starts a server that listens only on a socket there, and exports
# SELFREID_POSTGRES. The server stops, and the folder goes, when the calling shell exits.

# as_postgres COMMAND...: PostgreSQL refuses to run as root.
as_postgres() {
    if [ "$(id -u)" = 0 ]; then
        (cd "$POSTGRES_HOME" && runuser -u nobody -- "$@")
    else
        "$@"
    fi
}

stop_postgres() {
    if [ -f "$POSTGRES_HOME/run/data/postmaster.pid" ]; then
        as_postgres "$POSTGRES_HOME/bin/pg_ctl" -s -D "$POSTGRES_HOME/run/data" -m immediate stop
    fi
    rm -rf "$POSTGRES_ROOT"
}

start_postgres() {
    # Not under TMPDIR: another user must reach it, and a socket's path must be short.
    POSTGRES_ROOT=$(mktemp -d /tmp/selfreid-postgres.XXXXXX)
    POSTGRES_HOME=$POSTGRES_ROOT/home
    trap stop_postgres EXIT
    chmod 755 "$POSTGRES_ROOT"
    micromamba create -y -q -p "$POSTGRES_HOME" -c conda-forge postgresql pgvector
    python -m pip install --quiet "psycopg[binary]"

    local run=$POSTGRES_HOME/run
    mkdir -m 700 "$run"
    if [ "$(id -u)" = 0 ]; then chown nobody "$run"; fi
    as_postgres "$POSTGRES_HOME/bin/initdb" -D "$run/data" -U selfreid -A trust -E UTF8 \
        --no-locale --no-sync >/dev/null
    as_postgres "$POSTGRES_HOME/bin/pg_ctl" -s -w -D "$run/data" -l "$run/log" \
        -o "-c listen_addresses= -k $run" start
    export SELFREID_POSTGRES="host=$run user=selfreid dbname=postgres"
}

if command -v micromamba >/dev/null; then
    start_postgres
else
    echo "micromamba is not installed, so PostgreSQL is not, and the pgvector tests will skip" >&2
fi
