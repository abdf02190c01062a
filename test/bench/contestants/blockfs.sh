# shellcheck shell=bash
# blockfs at its defaults: a node on every host, three of them masters. Nodes on different hosts use TLS.

require_blockfs() {
	if [[ -z ${BLOCKFS-} ]]; then
		"${scripts:?}/build" >&2
		BLOCKFS=$scripts/../bin/blockfs
	fi
	[[ -f $BLOCKFS && -x $BLOCKFS ]] || die "BLOCKFS=$BLOCKFS is not a program"
	BLOCKFS=$(realpath "$BLOCKFS")
	export BLOCKFS
	# The functions that start nodes find the program on PATH.
	mkdir -p "$BENCH_WORK/bin"
	ln -sf "$BLOCKFS" "$BENCH_WORK/bin/blockfs"
	PATH=$BENCH_WORK/bin:$PATH
}

start_blockfs() {
	if [[ ${stage:?} == pressure ]]; then
		start_cluster --memory "${budget:?}"
		make_level a/disk-only DISK_ONLY
		add_contestant DISK_ONLY immediate a/disk-only b/disk-only
	else
		start_cluster
	fi
	make_level a/two-copies MEMORY_AND_DISK_2
	make_level a/memory-only MEMORY_ONLY
	add_contestant blockfs immediate a b two-copies memory-only
}

# The stage's user namespace is what turns passthrough off.
start_handlers() {
	start_cluster
	add_contestant "no passthrough" immediate a b
}

# start_cluster [FLAG...]
start_cluster() {
	local host joining
	ln -s "$WORK/netns" netns
	cluster_in "$PWD"
	for host in "${hosts[@]:?}"; do
		case $host in
		m1) joining=() ;;
		m?) joining=(--join "$(address_of m1)" --master) ;;
		*) joining=(--join "$(address_of m1)") ;;
		esac
		mount_node "$host" --listen "$(address_of "$host"):7740" "${joining[@]}" "$@"
	done
	await matches 3 '"voter": *true' "$BLOCKFS" status --json a
	make_level a MEMORY_AND_DISK
	await_mounts
}

version_blockfs() {
	local version
	version=$("$BLOCKFS" --version)
	echo "blockfs ${version#blockfs }"
}
