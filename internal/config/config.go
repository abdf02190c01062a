// Package config gives a command's flags the values in a TOML file. Only flags that have
// an environment variable can be set there, and a variable that is set overrides the file.
package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/blockfs/blockfs/internal/spelling"
)

const maxFileSize = 64 << 10

// laterRelative matches a list of paths in one string, in which one after the first is relative.
var laterRelative = regexp.MustCompile(`[,;:\s]\.\.?/`)

// FlagName returns the flag that a key stands for, in any letter case and with
// underscores or hyphens.
func FlagName(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-")
}

// Load reads a file, and checks every key and value in it against the flags.
func Load(path string, flags []*kong.Flag) (kong.Resolver, error) {
	table, err := read(path)
	if err != nil {
		return nil, err
	}
	known := map[string]*kong.Flag{}
	for _, flag := range flags {
		known[flag.Name] = flag
	}
	values := map[*kong.Flag]any{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		flag := known[FlagName(key)]
		if _, isTable := table[key].(map[string]any); isTable {
			return nil, fmt.Errorf("%s: %q is a table, and the file has none: put each key at the top", path, key)
		} else if flag == nil {
			return nil, fmt.Errorf("%s: %w", path, spelling.Unknown("key", key, spelling.Nearest(FlagName(key), slices.Collect(maps.Keys(known)))))
		} else if values[flag] != nil {
			return nil, fmt.Errorf("%s: %s is set twice", path, flag.Name)
		}
		if values[flag], err = valueOf(flag, table[key], filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, isSet) { // kong would put the file first
			return nil, nil
		}
		return values[flag], nil
	}), nil
}

func isSet(variable string) bool {
	_, set := os.LookupEnv(variable)
	return set
}

func read(path string) (table map[string]any, err error) {
	// A node in the background reads the file again, and would find a pipe empty.
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == os.ModeNamedPipe {
		return nil, fmt.Errorf("%s is a pipe: save the configuration in a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is too long: want at most %d bytes", path, maxFileSize)
	}
	err = toml.Unmarshal(text, &table)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf(`%s, line %d: %w (a line of UTF-8 text looks like: memory = "4G")`, path, line, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

// valueOf gives a value the form that it has on a command line, and checks that the flag
// can parse it.
func valueOf(flag *kong.Flag, value any, dir string) (_ any, err error) {
	if list, ok := value.([]any); ok && isList(flag) {
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = textOf(flag, list[i], dir)
		}
	} else {
		value, err = textOf(flag, value, dir)
	}
	if err != nil {
		return nil, err
	}
	return value, flag.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
}

// isList also holds for a named type, which kong's IsSlice leaves out.
func isList(flag *kong.Flag) bool { return flag.Target.Kind() == reflect.Slice }

func textOf(flag *kong.Flag, value any, dir string) (string, error) {
	switch value.(type) {
	case string, bool, int64:
	default: // a float or a date would not come out as it was written
		return "", fmt.Errorf("%s wants one value, in quotes", flag.Name)
	}
	text := fmt.Sprint(value)
	if isList(flag) && flag.Tag.Has("path") && laterRelative.MatchString(text) { // only the first would be taken as relative to the file
		return "", fmt.Errorf(`%s: give the paths in %q as a list, such as ["a", "b"]`, flag.Name, text)
	}
	if path := strings.TrimSpace(text); flag.Tag.Has("path") && path != "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		text = dir + "/" + text // not cleaned, since a final slash can matter
	}
	return text, nil
}
