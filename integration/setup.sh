#!/usr/bin/env bash
# Installs what this machine lacks for `make demo`, `make test` or `make test-long`, given that target's name.
# It uses apt, through sudo unless it runs as root.
set -euo pipefail
target=${1:?name a target: demo, test or test-long}

have() { command -v "$1" >/dev/null; }

# The folder of the server that the tests start: harness/postgres/binaries.go looks in this order.
server_dir() {
	local dir on_path
	on_path=$(command -v postgres) || true
	for dir in "$(pg_config --bindir 2>/dev/null)" "${on_path%/*}" $(compgen -G '/usr/lib/postgresql/*/bin' | sort -r); do
		if [[ -x $dir/postgres ]]; then
			echo "$dir"
			return
		fi
	done
}

missing_postgres() {
	[[ -z ${LOCKSTEP_TEST_PG_BIN:-} ]] || return 0
	local dir major
	dir=$(server_dir)
	if [[ -z $dir ]]; then
		echo postgresql
		major=$(apt-cache depends postgresql 2>/dev/null | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p') || true
	elif [[ $dir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
		major=${BASH_REMATCH[1]}
	else
		return 0 # Debian's extensions are of no use to another build.
	fi
	[[ $target != demo ]] || return 0
	# Until apt has fetched its lists, only a pattern can name the packages.
	local prefix="postgresql-${major:-[0-9]+}" extensions=/usr/share/postgresql/$major/extension
	[[ -f $extensions/postgis.control ]] || echo "$prefix-postgis-3-scripts" "$prefix-postgis-3"
	[[ -f $extensions/pg_partman.control ]] || echo "$prefix-partman"
}

missing_packages() {
	missing_postgres
	[[ $target != demo ]] || return 0
	have make && have cc || echo build-essential
	have git || echo git
	have java || echo default-jre-headless
	have mvn || echo maven
	have pgbouncer || have /usr/sbin/pgbouncer || echo pgbouncer
	have promtool || echo prometheus
	# Without its sandbox, Chromium runs only as root or where users may make namespaces. A pattern may match nothing.
	have chromium || echo chromium '?exact-name(chromium-sandbox)'
	[[ $target == test ]] || have javac || echo default-jdk-headless
}

set -f # The patterns among the names are apt's.
missing=($(missing_packages))
((${#missing[@]})) || exit 0

if ! have apt-get; then
	# Their names and places differ here, so they may be there after all. Whatever lacks one says so.
	echo "make $target needs what Debian calls: ${missing[*]}" >&2
	exit 0
fi

as_root=()
[[ $(id -u) == 0 ]] || as_root=(sudo)
[[ $(id -u) == 0 || -t 0 ]] || as_root+=(-n) # No one could type a password.

install() {
	have "${as_root[0]:-apt-get}" || return
	"${as_root[@]}" apt-get update -qq || return
	missing=($(missing_packages))
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

echo "make $target must first install: ${missing[*]}" >&2
if ! install; then
	echo "They could not be installed. As root, run:" >&2
	echo "apt-get update && apt-get install -y --no-install-recommends$(printf " %s" "${missing[@]}" | sed "s/[^ ]*[+?][^ ]*/'&'/g")" >&2
	exit 1
fi
