# Partitions lines by a hash of their first field, into files named PREFIX0 and
# on. Awk has no hash function, so each distinct key is hashed only once.
BEGIN {
	for (i = 1; i < 256; i++)
		code[sprintf("%c", i)] = i
}

{
	file = files[$1]
	if (file == "") {
		hash = 0
		for (i = length($1); i > 0; i--)
			hash = (hash * 31 + code[substr($1, i, 1)]) % 1000003
		file = files[$1] = prefix (hash % partitions)
	}
	print > file
}
