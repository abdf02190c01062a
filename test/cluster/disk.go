package cluster

import "path/filepath"

// Disk is a directory in which a node keeps copies: one that --disk names, or
// else its state directory. Its methods list files, by the layout in docs/architecture.md.
type Disk string

// BlocksDir returns the directory under which all the files are.
func (d Disk) BlocksDir() string { return filepath.Join(string(d), "blocks") }

// Copies lists the files of copies, and of drafts and replicas that are still being written.
func (d Disk) Copies() []string { return d.filesIn("[0-9a-f][0-9a-f]") }

// KeptDrafts lists the drafts of ordinary files that are open, or that the node is
// yet to publish or set aside.
func (d Disk) KeptDrafts() []string { return d.filesIn("kept") }

// Conflicts lists the drafts that the node has set aside.
func (d Disk) Conflicts() []string { return d.filesIn("conflicts") }

// All lists the files in every subdirectory of BlocksDir.
func (d Disk) All() []string { return d.filesIn("*") }

func (d Disk) filesIn(dirs string) []string {
	files, err := filepath.Glob(filepath.Join(d.BlocksDir(), dirs, "*"))
	if err != nil {
		panic(err) // Glob fails only for a malformed pattern
	}
	return files
}
