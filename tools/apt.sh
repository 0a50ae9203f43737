# shellcheck shell=bash
# Debian's packages, from the machine's own mirrors, without installing them and without root.

APT_STATE=$PROBEKIT_CACHE/apt
apt_sources=()
# The exit status for something that the mirror no longer has.
UNAVAILABLE=77

# With private package lists, which anyone may refresh.
private_apt() {
	local tool=$1
	shift
	"$tool" -o Dir::State::lists="$APT_STATE/lists" -o Dir::Cache="$APT_STATE/cache" \
		-o Dir::Cache::pkgcache=pkgcache.bin -o APT::Sandbox::User="$(id -un)" \
		-o Debug::NoLocking=1 "${apt_sources[@]}" "$@"
}

# Mirrors drop old kernel versions, so lists older than a day are fetched again.
refresh_lists() (
	lock_cache apt
	mkdir -p "$APT_STATE/lists/partial" "$APT_STATE/cache/archives/partial"
	[ -z "$(find "$APT_STATE" -maxdepth 1 -name updated -mmin -1440)" ] || return 0
	if private_apt apt-get -qq update >"$APT_STATE/update.log" 2>&1; then
		touch "$APT_STATE/updated"
	else
		say "apt-get update failed (see $APT_STATE/update.log); using the lists at hand"
	fi
)

package_field() {
	local value
	value=$(private_apt apt-cache show --no-all-versions "$1" 2>/dev/null |
		sed -n "s/^$2: //p") || true
	[ -n "$value" ] || die "no package $1: apt's sources must include Debian 12 and its security suite"
	echo "$value"
}

# Prints the package's files as a tar stream.
package_files() {
	(cd "$scratch" && private_apt apt-get -qq download "$1" >&2)
	dpkg-deb --fsys-tarfile "$scratch/$1"_*.deb
}

# The machine's mirror of Debian's main archive.
main_mirror() {
	# shellcheck disable=SC2016
	private_apt apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# use_suite SUITE [ARCHITECTURE]: another Debian's packages, from the same mirror. Mirrors drop suites, which is no fault of ours.
use_suite() {
	local suite=$1 mirror
	mirror=$(main_mirror)
	APT_STATE=$PROBEKIT_CACHE/apt-$suite${2:+-$2}
	mkdir -p "$APT_STATE"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
		>"$APT_STATE/sources.list"
	apt_sources=(-o Dir::Etc::SourceList="$APT_STATE/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::status=/dev/null ${2:+-o APT::Architecture="$2" -o APT::Architectures="$2"})
	refresh_lists
	if [ -z "$(find "$APT_STATE/lists" -name '*_Packages*')" ]; then
		say "this machine's mirror does not serve Debian $suite"
		exit "$UNAVAILABLE"
	fi
}

use_architecture() {
	APT_STATE=$PROBEKIT_CACHE/apt-$1
	apt_sources=(-o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State::status=/dev/null)
	refresh_lists
}

# Runs the command to fill the cache entry KIND/KEY; a half-made entry never gets that name.
cached() {
	local dir=$PROBEKIT_CACHE/$1
	shift
	if [ ! -d "$dir" ]; then
		mkdir -p "${dir%/*}"
		scratch=$(mktemp -d "${dir%/*}/.partial.XXXXXX")
		trap 'rm -rf "$scratch"' EXIT
		mkdir "$scratch/out"
		"$@"
		mv "$scratch/out" "$dir"
	fi
	echo "$dir"
}
