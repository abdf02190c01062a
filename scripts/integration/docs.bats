#!/usr/bin/env bats
# The examples in the docs do what they show.

load cluster

ROOT=$BATS_TEST_DIRNAME/../..

# replay TRANSCRIPT runs its commands in one shell, and prints what a terminal would show.
replay() {
	local line shown
	while IFS= read -r line; do
		[[ $line == '$ '* ]] || continue
		# The command is shown without disturbing $?.
		printf "(status=\$?; echo %q; exit \$status)\n%s\n" "$line" "${line#'$ '}"
	done <"$1" >"$1.sh"
	A=$A B=$B timeout 60 bash -c "$(<"$1.sh")" bash </dev/null >"$1.out" 2>&1 3>&- || true
	shown=$(sed -E 's/^bash: line [0-9]+: /bash: /' "$1.out")
	shown=${shown//"$A"/\$A}
	echo "${shown//"$B"/\$B}"
}

# examples_work PAGE
examples_work() {
	local examples example name wrong=0
	two_nodes
	# Each example goes to a file named for its line.
	awk -v dir="$L" '
		/^```/ { file = $0 == "```console" ? dir "/line-" NR : ""; next }
		file { print >file }' "$ROOT/docs/$1"
	examples=("$L"/line-*)
	[[ -e ${examples[0]} ]] || fail "there are no examples"
	for example in "${examples[@]}"; do
		name=${example##*/}
		mkdir "$A/$name"
		A=$A/$name B=$B/$name replay "$example" | diff -u "$example" - || wrong=$((wrong + 1))
	done
	is "$wrong" 0
}

@test "docs/semantics.md" { examples_work semantics.md; }

@test "docs/jobs.md" { examples_work jobs.md; }

@test "the source files that the docs name exist" {
	cd "$ROOT"
	mapfile -t named < <(grep --no-filename --only-matching --extended-regexp '([a-z]+/)+[a-z_]+[.]go' docs/*.md)
	((${#named[@]} > 0))
	ls "${named[@]}"
}

@test "the source files that docs and comments cite exist" {
	local path cited=0
	cd "$ROOT"
	while read -r path; do
		[[ -e $path ]] || fail "there is no $path"
		cited=$((cited + 1))
	done < <(grep -rhoE --include='*.md' --include='*.go' '\b(cmd|fs|node|master|store|gossip|internal|test)/[a-z/]+\.go\b' . | sort -u)
	((cited > 0))
}
