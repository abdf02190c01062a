package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/blockfs/blockfs/store"
)

// A node makes the directories that it is given, so a path that is misread would not
// fail: it would put blocks on the wrong disk, or give the node a new identity. A path
// that exists is always taken as it is.

var (
	// unexpanded matches what a shell would have replaced or removed, and fstab, a
	// configuration file or a container's file of variables does not.
	unexpanded = regexp.MustCompile(`(^|/)(\$[{(A-Za-z_]|~[A-Za-z]*(/|$)|["'“”‘’])`)
	// withSize matches a path whose last element has a colon, which is then taken
	// to start a size: a mistyped size must not become a directory with no budget.
	withSize = regexp.MustCompile(`(?s)^(.*):([^/:]*)$`)
	// rooted matches the start of a path that cannot be the rest of another.
	rooted = regexp.MustCompile(`^\s*(~|\.\.?)?/`)
	// nextDisk matches a separator, and then the start of a rooted path.
	nextDisk = regexp.MustCompile(`[,;:\s]+((?:~|\.\.?)?/)`)
)

func exists(path string) bool {
	_, err := os.Lstat(kong.ExpandPath(path))
	return path != "" && err == nil
}

// nodePath makes the path of one of a node's files or directories absolute.
func nodePath(text string) (string, error) {
	if exists(text) {
		return kong.ExpandPath(text), nil
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New("it is empty: give a path or, for the default, leave it out")
	case !exists(text) && unexpanded.MatchString(strings.TrimPrefix(text, "~/")):
		return "", fmt.Errorf("%q has a quote, variable or ~ that no shell has expanded: write the path out or, if that is its name, create it first", text)
	}
	return kong.ExpandPath(text), nil
}

// decodeNodePath keeps the bytes of the path, as verbatim does.
func decodeNodePath(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("path")
	if err != nil {
		return err
	}
	path, err := nodePath(token.String())
	target.SetString(path)
	return err
}

// disk is DIR or DIR:SIZE.
type disk store.Disk

func (d *disk) UnmarshalText(text []byte) error {
	dir := string(text)
	if match := withSize.FindStringSubmatch(dir); match != nil {
		var budget size
		if err := budget.UnmarshalText([]byte(match[2])); err != nil {
			return err
		}
		dir, d.Budget = match[1], int64(budget)
	}
	if strings.TrimSpace(dir) == "" {
		return fmt.Errorf("%q names no directory", text)
	}
	path, err := nodePath(dir)
	d.Dir = filepath.Clean(path)
	return err
}

// disks is the directories of the disk tier.
type disks []disk

// Decode adds to the list, since the flag can be repeated.
func (list *disks) Decode(ctx *kong.DecodeContext) error {
	texts, err := popTexts(ctx, "directory")
	if err != nil {
		return err
	}
	for _, text := range texts {
		parts, err := splitDisks(text)
		if err != nil {
			return err
		}
		for _, part := range parts {
			var d disk
			if err := d.UnmarshalText([]byte(part)); err != nil {
				return err
			}
			*list = append(*list, d)
		}
	}
	return nil
}

// splitDisks takes apart a list such as /d1,/d2:1G, and refuses what may or may not be one.
func splitDisks(text string) ([]string, error) {
	isThere := func(text string) bool { return exists(withSize.ReplaceAllString(text, "$1")) }
	if isThere(text) {
		return []string{text}, nil
	}
	// No argument or variable can have a NUL in it.
	parts := strings.Split(nextDisk.ReplaceAllString(strings.Trim(text, ", \t\r\n"), "\x00$1"), "\x00")
	for _, part := range parts {
		if len(parts) > 1 && !rooted.MatchString(part) || strings.ContainsAny(part, ",;") && !isThere(part) {
			return nil, fmt.Errorf("%q may be one directory or several: start each with / or ./ or, if it is one, create it first", text)
		}
	}
	return parts, nil
}
