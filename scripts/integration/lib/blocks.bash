# What blockfs says of its blocks and nodes.

set_level() { setfattr -n user.blockfs.level -v "$2" "$1"; }

# set_atomic PATH VALUE
set_atomic() { setfattr -n user.blockfs.atomic -v "$2" "$1"; }

# put_atomic SIZE PATH... is put_random for a test that counts copies or their bytes. It makes
# the first path's directory atomic, since an ordinary file whose write is slow has a checkpoint too.
put_atomic() { set_atomic "$(dirname "$2")" 1 && put_random "$@"; }

# attribute PATH NAME prints the extended attribute user.blockfs.NAME.
attribute() { getfattr --absolute-names --only-values -n "user.blockfs.$2" "$1"; }

# is_gone PATH checks that a block can be neither read nor located.
is_gone() { fails_with "No such file" cat "$1" && fails_with "No such file" attribute "$1" locations; }

# copies_of PATH prints a block's locations on one line.
copies_of() { attribute "$1" locations | paste -s -d ';'; }

# replicas_of PATH prints the nodes that have a replica, on one line.
replicas_of() { attribute "$1" locations | awk '$3 == "replica" { print $1 }' | xargs; }

# block_of PATH FILTER applies a jq filter to what blockfs locate says of a block.
block_of() { blockfs locate --json "$1" | jq --raw-output --compact-output ".[0] | $2"; }

# status_of NAME FILTER applies a jq filter to the cluster's status, as a node sees it.
status_of() { blockfs status --json "$WORK/$1" | jq --raw-output --compact-output "$2"; }

# figure_of NAME FILTER applies a jq filter to a node's own entry in the status,
# which unlike the other nodes' entries is never out of date.
figure_of() { status_of "$1" ".nodes[] | select(.name == \"$1\") | $2"; }

# is_whole NAME checks, through a node, that every block has just the replicas that its level asks for.
is_whole() { prints '[0,0,0]' status_of "$1" '[.lost, .under_replicated, .repairing]'; }

# disk_copies DIR... lists the files of copies and drafts under state or --disk directories.
disk_copies() { find "${@/%//blocks}" -mindepth 2 -type f; }
