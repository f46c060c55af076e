#!/bin/sh
# Runs a command while a private MariaDB serves $TESTBED_STATE/mariadb on $TMPDIR/mariadb.sock.
# It opens no port, and its one account (testbed, no password) reaches only the database testbed.
set -eu
PATH="$PATH:/usr/sbin"
data="$TESTBED_STATE/mariadb"
socket="$TMPDIR/mariadb.sock"
small="--innodb-log-file-size=4M --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0"

if [ ! -d "$data" ]; then
    # A relative path, because the installer splits an absolute one at its spaces.
    (cd "$TESTBED_STATE" && mariadb-install-db --no-defaults --datadir=./mariadb --skip-test-db \
        --skip-name-resolve $small >/dev/null)
fi
cat >"$TMPDIR/mariadb.sql" <<SQL
CREATE DATABASE IF NOT EXISTS testbed;
CREATE USER IF NOT EXISTS testbed@localhost;
GRANT ALL ON testbed.* TO testbed@localhost;
SQL

mariadbd --no-defaults --datadir="$data" --socket="$socket" --skip-networking --user="$(id -un)" \
    --init-file="$TMPDIR/mariadb.sql" $small &
server=$!
trap 'kill $server; wait $server' EXIT

until mariadb --no-defaults --socket="$socket" --user=testbed -e '' testbed 2>/dev/null; do
    kill -0 $server
    sleep 0.1
done
"$@"
