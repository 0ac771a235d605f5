#!/usr/bin/env bash
# Runs a command with TEST_POSTGRES_URL set to a throwaway PostgreSQL server on a free loopback port.
# Example: scripts/with-postgres.sh npx vitest run test/postgres
set -euo pipefail

[ $# -gt 0 ] || { echo "Usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }

# Debian keeps the server's programs off the PATH.
debian=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
pg_ctl=$(PATH="$debian:$PATH" command -v pg_ctl) || { echo "No PostgreSQL server: apt-get install postgresql" >&2; exit 1; }

folder=$(mktemp -d)
password=$(node -p 'crypto.randomUUID()')
port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log("%s", s.address().port); s.close(); })')
echo "$password" > "$folder/password"

# The server refuses to run as root.
as_owner=(env)
if [ "$(id -u)" = 0 ]; then
  chown -R nobody "$folder"
  as_owner=(runuser -u nobody --)
fi
control() { (cd "$folder" && "${as_owner[@]}" "$pg_ctl" --silent -D data "$@"); }

stop() {
  [ ! -f "$folder/data/postmaster.pid" ] || control stop -m immediate
  rm -rf "$folder"
}
trap stop EXIT

control init -o "--username=test --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
control start -l log -o "-h 127.0.0.1 -p $port -k ''" || { cat "$folder/log" >&2; exit 1; }

TEST_POSTGRES_URL="postgresql://test:$password@127.0.0.1:$port/postgres" "$@"
