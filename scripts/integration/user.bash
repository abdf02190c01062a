# This is now part of cluster.bash.
load cluster
