#!/usr/bin/env bats
# Block names and levels on a mount, against answers recorded from Spark.

load cluster

recorded() { tail -n +2 "$BATS_TEST_DIRNAME/../../internal/block/testdata/$1.tsv"; }

declare -gA kinds=(
	[RDDBlockId]=rdd [BroadcastBlockId]=broadcast [TaskResultBlockId]=taskresult
	[StreamBlockId]=input [PythonStreamBlockId]=python_stream
	[ShuffleBlockId]=shuffle [ShuffleBlockBatchId]=shuffle_batch
	[ShuffleDataBlockId]=shuffle_data [ShuffleIndexBlockId]=shuffle_index
	[ShufflePushBlockId]=shuffle_push [ShuffleBlockChunkId]=shuffle_chunk [ShuffleMergedBlockId]=shuffle_merged
	[TempLocalBlockId]=temp_local [TempShuffleBlockId]=temp_shuffle
)

@test "names are parsed as Spark parses them, and never normalised" {
	up a
	up b
	while read -r name class fields _; do
		echo "$name" >"$A/$name"
		want="file"
		if [[ $class != - && $class != TestBlockId ]]; then
			want=$(sed -E 's/,?[A-Za-z]+=/ /g; s/ $//' <<<"${kinds[$class]},$fields")
		fi
		is "$name: $(attribute "$B/$name" id)" "$name: $want"
		is "$(cat "$B/$name")" "$name"
	done < <(recorded block-names)
	is "$(find "$B" -type f -printf '%f\n' | sort)" "$(recorded block-names | cut -f1 | sort)"
}

@test "levels have Spark's tiers and replicas, in any letter case" {
	for name in a b c; do up $name; done
	while read -r level disk memory _ _ replicas; do
		[[ $level != NONE ]] || continue
		tiers=
		[[ $memory == false ]] || tiers=memory
		[[ $disk == false ]] || tiers+=${tiers:+,}disk
		set_level "$A" "${level,,}"
		put_random 64K "$A/$level"
		is "$(attribute "$B/$level" level)" "$level"
		is "$(attribute "$B/$level" locations | cut -d' ' -f2- | uniq -c | xargs)" "$replicas $tiers replica"
		intact "$B/$level"
	done < <(recorded storage-levels)
	is "$(ls "$C")" "$(recorded storage-levels | cut -f1 | grep -vx NONE | sort)"
}

@test "a level can ask for up to 39 copies" {
	up a
	set_level "$A" Memory_Only_Ser_39
	is "$(attribute "$A" level)" MEMORY_ONLY_SER_39
}
