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
	// option matches one of a list. A comma between quotes is part of it.
	option = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

	// passive options are for mount(8) and systemd, or ask for what is so anyway.
	passive = strings.Fields(`defaults auto noauto _netdev nofail comment user users nouser owner group
		nousers noowner nogroup rw nosuid nodev async nomand silent loud default_permissions
		atime noatime diratime nodiratime relatime norelatime nostrictatime lazytime nolazytime iversion noiversion`)
	// unmet options would be dangerous to pass over.
	unmet = strings.Fields(`ro remount suid dev sync dirsync strictatime mand nosymfollow nonempty allow_root
		uid gid umask context fscontext defcontext rootcontext`)

	// lists are the options that take one. An unquoted comma splits it into what look like options.
	lists = strings.Fields("join disk")
	// listItem matches a path or an address, which no option looks like.
	listItem = regexp.MustCompile(`^[^=]*[./:][^=]*$`)
)

// Entry is a line of fstab, or its like on a command line.
type Entry struct {
	Source  string // members to join, or "none"
	Options string
	Sloppy  bool // unknown options are passed over
}

// Flags takes the names of those that can be options.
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
		case slices.Contains(unmet, word):
			return nil, fmt.Errorf("blockfs cannot be mounted with the option %q", key)
		case strings.HasPrefix(name, "x-") || slices.Contains(passive, word) || e.Sloppy:
		default:
			return nil, spelling.Unknown("option", key, spelling.Nearest(name, slices.Concat(known, passive, []string{"allow_other", "noexec"})))
		}
	}
	return flags, nil
}
