// Package fstab turns what mount(8) gives its helper into the flags of `blockfs mount`.
package fstab

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/config"
	"github.com/blockfs/blockfs/internal/spelling"
)

var (
	// option matches one option in a comma-separated list. A comma between quotes is part
	// of the option.
	option = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

	// ignored options are meant for mount(8) or systemd, or ask for what blockfs does
	// anyway.
	ignored = strings.Fields(`defaults auto noauto _netdev nofail comment user users nouser owner group
		nousers noowner nogroup rw nosuid nodev async nomand silent loud default_permissions
		atime noatime diratime nodiratime relatime norelatime nostrictatime lazytime nolazytime iversion noiversion`)
	// unsupported options are refused, because it would be dangerous to ignore them.
	unsupported = strings.Fields(`ro remount suid dev sync dirsync strictatime mand nosymfollow nonempty allow_root
		uid gid umask context fscontext defcontext rootcontext`)

	// lists are the options whose value is a list. An unquoted comma splits such a value
	// into what look like more options.
	lists = strings.Fields("join disk")
	// listItem matches a path or an address, which no option looks like.
	listItem = regexp.MustCompile(`^[^=]*[./:][^=]*$`)
)

// Entry is a line of fstab, or the same fields from the command line of mount(8).
type Entry struct {
	Source  string // members to join, or "none"
	Options string
	Sloppy  bool // unknown options are ignored
}

// Flags returns the entry as flags. known has the names of the flags that can be given as
// options.
func (e Entry) Flags(known []string) ([]string, error) {
	flags := []string{"--source=" + e.Source}
	if source := strings.ToLower(e.Source); source != "none" && source != "blockfs" {
		flags = append(flags, "--join="+e.Source)
	}
	var last string // the option before
	for _, text := range option.FindAllString(e.Options, -1) {
		text = strings.ReplaceAll(text, `"`, "")
		if slices.Contains(lists, last) && listItem.MatchString(text) && !strings.HasPrefix(strings.ToLower(text), "x-") {
			flags[len(flags)-1] += "," + text
			continue
		}
		key, value, hasValue := strings.Cut(text, "=")
		name, word := config.FlagName(key), strings.ToLower(strings.TrimSpace(key))
		switch last = name; {
		case slices.Contains(known, name) && hasValue:
			flags = append(flags, "--"+name+"="+value)
		case slices.Contains(known, name):
			flags = append(flags, "--"+name)
		case name == "exec" || name == "noexec":
			flags = append(flags, fmt.Sprint("--noexec=", name == "noexec"))
		case name == "allow-other":
			flags = append(flags, "--allow-other")
		case slices.Contains(unsupported, word):
			return nil, fmt.Errorf("blockfs cannot be mounted with the option %q", key)
		case strings.HasPrefix(name, "x-") || slices.Contains(ignored, word) || e.Sloppy:
		default:
			return nil, spelling.Unknown("option", key, spelling.Nearest(name, slices.Concat(known, ignored, []string{"allow_other", "noexec"})))
		}
	}
	return flags, nil
}
