package xattr

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/spark"
)

// builtin is an extended attribute that blockfs gives a meaning. One that is read-only has only get.
type builtin struct {
	get func(Attributes, context.Context, *catalog.Entry) (string, error)
	// set removes the attribute if it is given nil.
	set func(Attributes, context.Context, *catalog.Entry, *string) error
	// isSet reports whether an entry has a value of its own, and not only an inherited one.
	isSet func(*catalog.Entry) bool
	// ownerOnly means that the right to write the file is not enough to set it.
	ownerOnly bool
}

var builtins = map[string]builtin{
	builtinPrefix + "level":  {get: Attributes.getLevel, set: Attributes.setLevel, isSet: catalog.HasOwnLevel},
	builtinPrefix + "pin":    {get: Attributes.getPin, set: Attributes.setPin, isSet: catalog.IsPinned},
	builtinPrefix + "atomic": {get: Attributes.getAtomic, set: Attributes.setAtomic, isSet: catalog.HasAtomicity},
	// A time to live removes the file's name, which the right to write the file does not allow.
	builtinPrefix + "ttl":       {get: Attributes.getTTL, set: Attributes.setTTL, isSet: catalog.HasOwnTTL, ownerOnly: true},
	builtinPrefix + "id":        {get: Attributes.getID},
	builtinPrefix + "locations": {get: Attributes.getLocations},
}

func (a Attributes) getLevel(ctx context.Context, e *catalog.Entry) (string, error) {
	level, err := a.Node.Level(ctx, e)
	return level.String(), err
}

func (a Attributes) setLevel(ctx context.Context, e *catalog.Entry, value *string) (err error) {
	var level block.Level
	if value != nil {
		if level, err = block.ParseLevel(*value); err != nil {
			return err
		}
	}
	return a.Node.SetLevel(ctx, e, level)
}

func (a Attributes) getPin(ctx context.Context, e *catalog.Entry) (string, error) {
	from := e.Ino
	if e.IsLinked() && !e.Pinned { // its number could lead to the directory of any of its names
		from = e.Parent
	}
	pinned, err := a.Node.Pinned(ctx, from)
	if !pinned {
		return "", cmp.Or(err, error(block.ErrNoAttribute))
	}
	return "1", nil
}

func (a Attributes) setPin(ctx context.Context, e *catalog.Entry, value *string) error {
	pinned, err := parseSwitch("pin", value)
	if err != nil {
		return err
	}
	return a.Node.SetPin(ctx, e, pinned)
}

func (a Attributes) getAtomic(ctx context.Context, e *catalog.Entry) (string, error) {
	atomicity, err := a.Node.Atomicity(ctx, e)
	switch {
	case err != nil || atomicity == catalog.AtomicityUnset:
		return "", cmp.Or(err, error(block.ErrNoAttribute))
	case atomicity == catalog.Atomic:
		return "1", nil
	}
	return "0", nil
}

func (a Attributes) setAtomic(ctx context.Context, e *catalog.Entry, value *string) error {
	atomicity := catalog.AtomicityUnset
	if on, err := parseSwitch("atomic", value); err != nil {
		return err
	} else if value != nil {
		atomicity = catalog.AtomicityOf(on)
	}
	return a.Node.SetAtomicity(ctx, e.Ino, atomicity)
}

// parseSwitch reads the value of an attribute that is 1 or 0. One that is being removed is off.
func parseSwitch(name string, value *string) (on bool, err error) {
	switch {
	case value == nil || block.Trim(*value) == "0":
		return false, nil
	case block.Trim(*value) == "1":
		return true, nil
	}
	return false, block.ErrInvalid.Errorf("%s %q: want 1 or 0", name, *value)
}

func (a Attributes) getTTL(ctx context.Context, e *catalog.Entry) (string, error) {
	ttl, err := a.Node.TTL(ctx, e)
	if ttl == nil {
		return "", cmp.Or(err, error(block.ErrNoAttribute))
	}
	return ttl.Text, nil
}

func (a Attributes) setTTL(ctx context.Context, e *catalog.Entry, value *string) (err error) {
	var ttl *block.TTL
	if value != nil {
		if ttl, err = block.ParseTTL(*value); err != nil {
			return err
		}
	}
	return a.Node.SetTTL(ctx, e.Ino, ttl)
}

func (Attributes) getID(_ context.Context, e *catalog.Entry) (string, error) {
	if !e.IsFile() {
		return "", block.ErrNoAttribute
	}
	return block.Describe(e.Name), nil
}

func (a Attributes) getLocations(ctx context.Context, e *catalog.Entry) (string, error) {
	if !e.IsFile() {
		return "", block.ErrNoAttribute
	}
	key := catalog.Self(e.Ino)
	if spark.IsSlice(e.Ino) { // a slice can be found only by its name
		key = e.Key()
	}
	located, err := a.Locator.Locate(ctx, key, false)
	var lines strings.Builder
	for _, c := range located.Copies {
		fmt.Fprintln(&lines, c.Node.Name, c.Tiers, c.Role)
	}
	return lines.String(), err
}
